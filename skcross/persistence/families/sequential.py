"""The tags of the models of time and order."""

from skcross.persistence.conversions import Tags

TAGS: Tags = {
    "BuyAgain": "skcross.sequential.buy_again.BuyAgain",
    "NextItem": "skcross.sequential.next_item.NextItem",
    "SASRec": "skcross.sequential.sasrec.SASRec",
    "SASRecBlock": "skcross.sequential.sasrec.SASRecBlock",
    "SASRecNetwork": "skcross.sequential.sasrec.SASRecNetwork",
    "Trending": "skcross.sequential.trending.Trending",
}
