import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import skcross
from skcross import ALS, LexicalMatcher, SingleDomain
from skcross.datasets import make_cross_domain
from skcross.preprocessing import MinRating


@pytest.mark.filterwarnings("ignore::skcross.exceptions.UnknownUserWarning")
def test_equals_fitting_the_domain_alone(interactions):
    inner = make_pipeline(MinRating(3), ALS(8, random_state=0))
    lists = SingleDomain(inner).fit(interactions).recommend(domain="music")
    inner.fit(interactions.query("domain == 'music'"))
    pd.testing.assert_frame_equal(lists, skcross.recommend(inner, range(600)))


def test_a_copy_gets_only_its_own_domains_tags():
    data = make_cross_domain(60, 20, random_state=0)
    model = SingleDomain(LexicalMatcher(item_tags=data.item_tags)).fit(data.interactions)
    assert set(model.estimators_["book"].item_tags["domain"]) == {"book"}


def test_offers_no_similarity_across_domains(interactions):
    model = SingleDomain(ALS(4)).fit(interactions)
    with pytest.raises(ValueError, match="no link between domains"):
        model.similar_items(1, domain="book", to_domain="music")
