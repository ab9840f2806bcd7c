"""Checks of fitting, refitting, searching and saving."""

import copy
import pickle
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import config_context
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skcross
from skcross.metrics import ranking_scorer
from skcross.model_selection import WarmSplit
from skcross.nesting import set_everywhere
from skcross.preprocessing import MinInteractions
from skcross.testing.case import TARGET, Case, assert_same_lists


def _in_another_process(work: Any, *arguments: Any) -> Any:
    return Parallel(n_jobs=2)([delayed(work)(*arguments)])[0]


def _fit_and_list(model: Any, X: pd.DataFrame, users: list[int]) -> pd.DataFrame:
    return model.fit(X).recommend(users, 1000, domain=TARGET)


def _load_and_list(path: Path, kind: type, users: list[int]) -> pd.DataFrame:
    return skcross.load(path, trusted=[kind]).recommend(users, 1000, domain=TARGET)


def check_seed_fixes_the_result(case: Case) -> None:
    """One `random_state` gives the same lists in another process and on more threads."""
    model = set_everywhere(case.make(), "n_jobs", 2)
    lists = _in_another_process(_fit_and_list, model, case.train, case.users)
    assert_same_lists(lists, case.lists())


def check_refit_starts_afresh_and_touches_nothing(case: Case) -> None:
    """A second fit forgets the first. Neither changes its input or NumPy's global generator."""
    data = copy.deepcopy(case.data)
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    model = case.make(data).fit(data.interactions).fit(data.train)
    assert_same_lists(case.lists(model), case.lists())
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002
    for name, table in data.items():
        pd.testing.assert_frame_equal(table, case.data[name])


def check_interrupted_fit_leaves_the_model_as_it_was(case: Case) -> None:
    """It is never half fitted: not afterwards, nor for a thread that serves meanwhile."""
    model = pickle.loads(pickle.dumps(case.model))
    fit_table = type(model)._fit_table

    def interrupt(self: Any, table: pd.DataFrame) -> None:
        fit_table(self, table)
        assert_same_lists(case.lists(model), case.lists())
        raise KeyboardInterrupt

    with mock.patch.object(type(model), "_fit_table", interrupt):
        try:
            model.fit(case.data.interactions)
        except KeyboardInterrupt:
            assert_same_lists(case.lists(model), case.lists())
        else:
            raise AssertionError("fit swallowed Ctrl-C.")


def check_runs_in_a_pipeline_and_a_parallel_search(case: Case) -> None:
    """It gives finite scores there, and `skcross.recommend` reaches it."""
    search = GridSearchCV(
        make_pipeline(MinInteractions(), case.make()),
        {"mininteractions__per_item": [1, 3]},
        scoring=ranking_scorer("ndcg@10"),
        cv=WarmSplit(TARGET, n_splits=1, random_state=0),
        n_jobs=2,
        error_score="raise",
    ).fit(case.train)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    lists = case.lists(search, k=2)
    assert len(lists) == 2 * len(case.users)
    np.testing.assert_allclose(search.predict(lists), lists["score"], rtol=1e-4, atol=1e-6)
    expected = search.best_estimator_.score(case.test)
    with config_context(enable_metadata_routing=True):
        assert search.best_estimator_.score(case.test) == expected


def check_survives_saving(case: Case) -> None:
    """A saved model serves the same lists in another process, with no table at hand."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.skcross")
        skcross.save(case.model, path)
        lists = _in_another_process(_load_and_list, path, type(case.model), case.users)
    assert_same_lists(lists, case.lists())
