"""The tags and conversions of the social models."""

from skcross.persistence.conversions import Conversions, Tags

TAGS: Tags = {
    "FactorizationMachine": "skcross.social.factorization_machine.FactorizationMachine",
    "FriendVote": "skcross.social.friend_vote.FriendVote",
    "NSCR": "skcross.social.nscr.NSCR",
    "SocialRegularization": "skcross.social.social_regularization.SocialRegularization",
    "SocialTower": "skcross.social.nscr.Tower",
}


CONVERSIONS: Conversions = {
    3: {},
}
