"""Every number that a model's answers depend on is in its file, not in a module's constant.

Otherwise a later version that tunes the constant would change the lists of saved models.
"""

import re
import sys

import pandas as pd
import pytest
from numba.core.dispatcher import Dispatcher

import skcross
from skcross.datasets import make_cross_domain
from skcross.testing import all_estimators, make_estimator

HARMLESS = {
    # Where things lie in an array, which is part of the format.
    "N_SIMPLE_SIGNALS",
    "_N_FACTORS",
    # It sets the scale of the fallback's scores, not their order.
    "_SAMPLED_USERS",
}

DATA = make_cross_domain(80, 160, n_interactions=10, random_state=0)
X, FRESH = DATA.interactions[DATA.interactions["user"] >= 6], DATA.interactions.query("user < 9")


def halved(value):
    """Leave small whole numbers alone: they are codes."""
    if type(value) is tuple:
        return tuple(map(halved, value))
    if type(value) is dict:
        return {key: halved(each) for key, each in value.items()}
    if type(value) is int and value > 3:
        return value // 2
    return value / 2 if type(value) is float else value


def constants_read(work):
    """Return those that the Python functions which `work` calls refer to, by module and name."""
    called = {}
    sys.setprofile(lambda frame, *_: called.setdefault(frame.f_code, frame.f_globals))
    try:
        work()
    finally:
        sys.setprofile(None)
    found = set()
    for code, names in called.items():
        if re.match(r"skcross\.(?!persistence)", path := names.get("__name__", "")):
            # numba would compile a changed value into its cache.
            kernels = [each.py_func for each in names.values() if isinstance(each, Dispatcher)]
            fixed = HARMLESS.union(*(kernel.__code__.co_names for kernel in kernels))
            read = {name for name in code.co_names if name.isupper() and name in names} - fixed
            found |= {
                (path, name) for name in read if repr(halved(names[name])) != repr(names[name])
            }
    return [(sys.modules[path], name) for path, name in sorted(found)]


def answers(path):
    """Return scores by item, so that the order of near ties does not count."""
    model, whole = skcross.load(path), {"k": 200, "domain": "music"}
    calls = (
        lambda: model.recommend([*range(40), 999], **whole),
        lambda: model.recommend(range(9), history=FRESH, **whole),
        lambda: model.similar_items(X.query("domain == 'music'")["item"][:3], **whole),
    )
    tables = []
    for call in calls:
        try:
            lists = call()
        except (AttributeError, ValueError):  # Not every model answers every call.
            continue
        tables.append(lists.set_index([*lists.columns[:2]])["score"].sort_index())
    return pd.concat(tables)


def offenders(suspects, path, expected):
    with pytest.MonkeyPatch.context() as patch:
        for module, name in suspects:
            patch.setattr(module, name, halved(getattr(module, name)))
        try:
            pd.testing.assert_series_equal(answers(path), expected, rtol=1e-3, atol=1e-4)
        except Exception:
            pass
        else:
            return []
    if len(suspects) <= 1:
        return [f"{module.__name__}.{name}" for module, name in suspects]
    halves = suspects[::2], suspects[1::2]
    return [name for half in halves for name in offenders(half, path, expected)] or ["several"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", all_estimators(), ids=lambda kind: kind.__name__)
def test_halving_the_constants_changes_no_answer(kind, tmp_path):
    skcross.save(make_estimator(kind, DATA).fit(X), path := tmp_path / "model")
    expected = answers(path)
    found = offenders(constants_read(lambda: answers(path)), path, expected)
    assert not found, f"Store on the model: {', '.join(found)}"
