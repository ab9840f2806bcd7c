"""Whatever a file says, loading it takes memory in proportion to its size."""

import copy
import io
import json
import tracemalloc
import zipfile
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib import format as npy
from scipy import sparse

import skcross

HUGE = 20_000_000
POOLS = []
X = pd.DataFrame({"user": [1, 2, 2, 3], "item": list("aabc"), "domain": list("xxyy")})


@contextmanager
def bounded(path):
    """Arrow's own pool keeps its peak for good, so a new one is watched."""
    before = pa.default_memory_pool()
    pa.set_memory_pool(pool := pa.proxy_memory_pool(before))
    POOLS.append(pool)  # Buffers outlive the block, and need their pool.
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(before)
    assert peak < 2**23 + 100 * path.stat().st_size


def write(path, model, members=None, names=(), version=3):
    manifest = {"written_by": "a test", "metadata": {}, "names": list(names), "model": model}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("skcross-model", str(version))
        archive.writestr("model.json", json.dumps(manifest))
        for name, content in (members or {}).items():
            archive.writestr(name, content)


def kind(name, *parts, **more):
    return {"kind": name, "parts": list(parts), **more}


def member(name, **more):
    return {"member": name, **more}


def array_bytes(array):
    npy.write_array(stream := io.BytesIO(), np.asarray(array))
    return stream.getvalue()


def header_bytes(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue()


def table_bytes(values, compression=None):
    table, options = pa.table({"values": values}), pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(stream := io.BytesIO(), table.schema, options=options) as writer:
        writer.write_table(table)
    return stream.getvalue()


def doubled(times, wrap):
    """Describe a value that holds another twice, which holds another twice, and so on."""
    node = wrap(1, 1) | {"id": 0}
    for level in range(1, times):
        node = wrap(node, {"ref": level - 1}) | {"id": level}
    return node


def crafted():
    span, rows = kind("range", 0, HUGE, 1), kind("range_index", 0, HUGE, 1, None)
    a, b, c, table = member("a.npy"), member("b.npy"), member("c.npy"), member("t.arrow")
    n = 3000
    one_row = {"a.npy": np.ones(n), "b.npy": np.arange(n), "c.npy": np.array([0, n])}
    wide = {name: array_bytes(values) for name, values in one_row.items()}
    crossed = {"a.npy": array_bytes(np.ones((n, 1))), "b.npy": array_bytes(np.ones((1, n)))}
    zeros = np.zeros(HUGE // 10)
    coded = pa.DictionaryArray.from_arrays([0], zeros)
    yield "tuple of a range", kind("tuple", span), {}
    yield "dict of ranges", kind("dict", span, span), {}
    yield "masked range", kind("masked", span, False), {}
    yield "series", kind("series", a, rows, None), {"a.npy": array_bytes(1.0)}
    yield "index", kind("multi_index", [span], [span], [None]), {}
    yield "power", kind("fraction", f"1e{5 * HUGE}"), {}
    yield "header", a, {"a.npy": header_bytes((HUGE,))}
    yield "empty side", kind("set", a), {"a.npy": header_bytes((HUGE, 0))}
    yield "one member often", [a] * n, wide
    yield "one array often", [a | {"id": 0}, *[kind("masked", {"ref": 0}, False)] * n], wide
    yield "nulls", kind("extension", "Int64", table, None), {"t.arrow": table_bytes(pa.nulls(HUGE))}
    yield "compressed", table, {"t.arrow": table_bytes(zeros, "zstd")}
    yield "compressed dictionary", table, {"t.arrow": table_bytes(coded, "zstd")}
    yield "diagonals", kind("sparse", "dia", True, [1, n], a, b, c), wide
    yield "dense", kind("sparse", "array", True, [1, HUGE], a, b, c), wide
    yield "broadcast", kind("distribution", "beta", [a, b], kind("dict", [], [])), crossed
    yield "nested tuples", kind("numpy_str", doubled(24, lambda *two: kind("tuple", two))), {}
    scorers = doubled(20, lambda *two: {"class": "skcross:RankingScorer", "state": fields(two)})
    yield "nested objects", kind("numpy_str", scorers), {}
    yield "conversion", {"class": "skcross.EASE", "state": {"domain_scale_": span}}, {}


def fields(two):
    return {"metrics": two[0], "n_negatives": two[1]}


@pytest.mark.parametrize(
    ("model", "members"), [pytest.param(*case, id=name) for name, *case in crafted()]
)
def test_a_small_file_that_describes_much_is_refused(tmp_path, model, members):
    names = ["skcross.EASE", "skcross:RankingScorer"]
    write(path := tmp_path / "model", 0, names=names)
    skcross.load(path)  # imports them
    write(path, model, members, names, version=1)
    with bounded(path), pytest.raises(ValueError, match="damaged"):
        skcross.load(path)


def test_what_is_large_only_in_name_still_loads(tmp_path):
    shared = np.ones(10_000)
    values = [range(2**40), np.empty((HUGE, 0)), sparse.csr_array((2, 2**40)), (shared,) * 9999]
    skcross.save(values, path := tmp_path / "model")
    with bounded(path):
        span, empty, matrix, same = skcross.load(path)
    assert (span, empty.shape, matrix.shape, len(same)) == (values[0], (HUGE, 0), (2, 2**40), 9999)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model = skcross.EASE(1.0).fit(X)
    model.notes_ = X, X["item"].astype("category"), sparse.eye_array(3), np.ma.ones(2), {1: (2,)}
    skcross.save(model, path := tmp_path_factory.mktemp("mutants") / "model")
    return path.with_name("mutant"), path.read_bytes(), model.recommend(domain="y")


@settings(max_examples=100)
@given(st.data())
def test_a_file_with_other_bytes_is_refused_or_loads_right(saved, data):
    path, whole, expected = saved
    start, length = data.draw(st.integers(0, len(whole))), data.draw(st.integers(0, 8))
    patch = data.draw(st.binary(min_size=length, max_size=length) | st.binary(max_size=8))
    path.write_bytes(whole[:start] + patch + whole[start + length :])
    model = None
    with bounded(path), suppress(ValueError):
        model = skcross.load(path)
    if model is not None:
        pd.testing.assert_frame_equal(model.recommend(domain="y"), expected)


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


@settings(max_examples=60)
@given(st.data())
def test_a_forged_manifest_is_refused_or_loads_in_little_memory(saved, data):
    path, whole, _ = saved
    with zipfile.ZipFile(io.BytesIO(whole)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()[1:]}
    manifest = json.loads(members.pop("model.json"))
    spots = list(places(manifest["model"]))
    large = [HUGE, -HUGE, kind("range", 0, HUGE, 1), kind("range_index", 0, HUGE, 1, None)]
    other = st.sampled_from(spots).map(lambda spot: copy.deepcopy(spot[0][spot[1]]))
    for _ in range(data.draw(st.integers(1, 3))):
        node, key = data.draw(st.sampled_from(spots))
        node[key] = data.draw(st.sampled_from(large) | other)
    write(path, manifest["model"], members, manifest["names"])
    with bounded(path), suppress(ValueError):
        skcross.load(path)
