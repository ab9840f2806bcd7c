import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skcross import Popularity, recommend

X = pd.DataFrame({"user": [1, 2, 2], "item": ["A", "A", "B"]})


@pytest.mark.parametrize(
    "history",
    [[[9, "A"]], pd.DataFrame({"item": ["A"]}), pl.LazyFrame({"user": [9], "item": ["A"]})],
    ids=["rows", "session", "lazy"],
)
def test_a_history_of_any_form_goes_through_the_steps(history):
    lower = FunctionTransformer(lambda rows: rows.assign(item=rows["item"].str.lower()))
    pipeline = make_pipeline(lower, Popularity()).fit(X)
    users = None if isinstance(history, pd.DataFrame) else 9
    assert recommend(pipeline, users, history=history)["item"].tolist() == ["b"]
