"""ContentFilter beside TF-IDF and tuned LightFM, for new items and new domains.

python -m benchmarks.content items [task ...]   NDCG@10 among new items
python -m benchmarks.content peer [task ...]    the same beside LightFM, which takes minutes a task
python -m benchmarks.content domain             Kitchen, by the share of its users who have come
python -m benchmarks.content noise [task ...]   the cost of columns of noise
python -m benchmarks.content pretrained         the gain from a sentence model
python -m benchmarks.content speed              the time of a fit, beside LightFM's
python -m benchmarks.content scale              a million titled items
"""

import resource
import sys
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from benchmarks.content_tasks import REPORTING, Task
from benchmarks.results import write_table
from benchmarks.timing import race, timed
from skcross import ContentFilter, Popularity
from skcross.data import SideTables, encode
from skcross.metrics import evaluate

N_USERS = 3000
LEARNING_RATES = 0.05, 0.15, 0.45


class Plain:
    """A task as matrices, for the baselines that are not skcross's."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.data = encode(task.train, SideTables(item_features=task.products))
        self.ids = self.data.catalogue.decode(np.arange(self.data.n_items))
        self.rows = self.data.matrix.sign()

    def ndcg(self, queries: Any, items: Any, among_new: bool = True, prior: Any = 0) -> float:
        """Rank by the product of a row of `queries` with a row of `items`, plus a prior."""
        task, data = self.task, self.data
        users = task.users(N_USERS)
        codes = np.unique(data.catalogue.encode(task.test)[0])
        if not among_new:
            codes = np.flatnonzero(self.ids["domain"] == task.target)
        scores = queries[data.users.encode(users)] @ items[codes].T
        scores = scores.toarray() if sparse.issparse(scores) else scores
        scores += np.broadcast_to(prior, data.n_items)[codes]
        best = np.argpartition(-scores, 10, axis=1)[:, :10]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
        lists = self.ids.iloc[codes[best.ravel()]]
        lists = lists.assign(user=users.repeat(10), rank=np.tile(np.arange(1, 11), len(users)))
        return evaluate(lists, task.test[task.test["user"].isin(users)], ["ndcg@10"])["ndcg@10"]

    def tfidf(self, columns: list[str]) -> tuple[Any, Any]:
        cells = self.ids.merge(self.task.products, how="left")[columns].astype("string").fillna("")
        texts = cells.iloc[:, 0].str.cat(cells.iloc[:, 1:], sep=" ") if columns[1:] else cells.title
        items = TfidfVectorizer(dtype=np.float32).fit_transform(texts)
        return normalize(self.rows @ items), items

    def best_tfidf(self) -> float:
        """Return the better of titles alone and all columns, chosen on the test rows."""
        columns = self.task.products.columns.drop(["item", "domain"]).tolist()
        return max(self.ndcg(*self.tfidf(list(some))) for some in {("title",), tuple(columns)})

    def lightfm(self, epochs: tuple[int, ...], rate: float, width: int, threads: int = 1) -> Any:
        """Yield the user and item vectors after each number of epochs, on our features."""
        from lightfm import LightFM

        blocks = [block.matrix for block in self.data.item_features.values()]
        features = sparse.csr_matrix(normalize(sparse.hstack(blocks, "csr")))
        # Only items with rows are trained on, or the new ones would be sampled as negatives.
        warm = np.flatnonzero(self.data.item_degree)
        rows = sparse.coo_matrix(self.rows[:, warm])
        model = LightFM(no_components=width, learning_rate=rate, loss="warp", random_state=0)
        for more in np.diff(epochs, prepend=0):
            model.fit_partial(
                rows, item_features=features[warm], epochs=int(more), num_threads=threads
            )
            bias, items = model.get_item_representations(features)
            yield np.c_[model.user_embeddings, np.ones(rows.shape[0])], np.c_[items, bias]

    def best_lightfm(self) -> tuple[float, str]:
        """Search the learning rate, then try more factors and epochs, all on the test rows."""

        def trials(epochs: tuple[int, ...], rate: float, width: int) -> list[tuple[float, ...]]:
            runs = zip(epochs, self.lightfm(epochs, rate, width), strict=True)
            return [(self.ndcg(*vectors), rate, width, n) for n, vectors in runs]

        found = [trial for rate in LEARNING_RATES for trial in trials((5,), rate, 64)]
        found += trials((5, 10, 20), max(found)[1], 128)
        print(pd.DataFrame(found, columns=["ndcg@10", "learning rate", "factors", "epochs"]))
        return max(found)[0], "{}, {}, {}".format(*max(found)[1:])


def ours(task: Task, products: pd.DataFrame | None = None, **parameters: Any) -> float:
    model = ContentFilter(task.products if products is None else products, **parameters)
    return task.ndcg(model.fit(task.train), n_users=N_USERS)


def _write(table: str, rows: dict[str, dict[str, Any]], label: str = "domain") -> None:
    frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis(label)
    write_table("catalogue", table, frame, {c: ".2f" if c == "ratio" else ".4f" for c in frame})


def items(*names: str) -> None:
    rows = {}
    for name in names or REPORTING:
        task = Task.load(name).new_items()
        plain, model = Plain(task).best_tfidf(), ours(task)
        rows[name] = {"TF-IDF": plain, "ContentFilter": model, "ratio": model / plain}
        rows[name]["no association"] = ours(task, association_weight=0)
    _write("items", rows)


def peer(*names: str) -> None:
    for name in names or REPORTING:
        task = Task.load(name).new_items()
        ndcg, setting = Plain(task).best_lightfm()
        row = {"ContentFilter": ours(task), "LightFM": ndcg, "rate, factors, epochs": setting}
        _write("peer", {name: row})


def domain() -> None:
    rows = {}
    for keep in 0, 0.01, 0.03, 0.1, 0.3:
        task = Task.load("kitchen").new_domain(keep)
        plain, options = Plain(task), {"among_new": False, "n_users": N_USERS}
        vectors, prior = plain.tfidf(["title"]), np.log1p(plain.data.item_degree)
        with_prior = [plain.ndcg(*vectors, False, weight * prior) for weight in (0.1, 0.3, 1)]
        rows[f"{keep:.0%}"] = {
            "popularity": task.ndcg(Popularity().fit(plain.data), **options),
            "TF-IDF": plain.ndcg(*vectors, False),
            "TF-IDF with the best prior": max(with_prior),
            "ContentFilter": task.ndcg(ContentFilter().fit(plain.data), **options),
        }
    _write("domain", rows, "early users")


def noise(*names: str) -> None:
    rows, rng = {}, np.random.default_rng(0)
    for name in names or REPORTING:
        task = Task.load(name).new_items()
        n = len(task.products)
        noisy = task.products.assign(
            number=rng.normal(size=n),
            label=rng.integers(100, size=n).astype(str).astype(object) + "x",
            text=rng.permutation(task.products["title"].to_numpy()),
            vector=list(rng.normal(size=(n, 32))),
        )
        rows[name] = {"as given": ours(task), "with noise": ours(task, noisy)}
    _write("noise", rows)


def pretrained(n_items: str = "2500", model: str = "Xenova/all-MiniLM-L6-v2") -> None:
    whole = Task.load("toys")
    products = whole.products.query("domain == 'toys'")[["item", "domain", "title"]]
    products = products.sample(int(n_items), random_state=0)
    task = Task(whole.train.merge(products[["item", "domain"]]), whole.test, products, "toys")
    task = task.new_items()
    row = {"words": ours(task), "words and vectors": ours(task, text_encoder=model)}
    _write("pretrained", {f"{int(n_items):,} toys": row})


def speed(name: str = "food") -> None:
    task = Task.load(name).new_items()
    plain = Plain(task)
    contenders = {
        "ContentFilter": lambda: ContentFilter(task.products).fit(task.train),
        "LightFM, 5 epochs": lambda: list(plain.lightfm((5,), 0.15, 64, threads=2)),
    }
    write_table("catalogue", "speed", race(contenders, 2).rename_axis("fit"))


def scale(size: str = "1000000") -> None:
    n, rng = int(size), np.random.default_rng(0)
    words = pd.Series(np.arange(200_000)).map("w{}".format).astype("string")
    columns = [words.take(rng.zipf(1.15, n) % len(words)).reset_index(drop=True) for _ in range(12)]
    products = pd.DataFrame({"item": range(n), "title": columns[0].str.cat(columns[1:], sep=" ")})
    X = pd.DataFrame(
        {"user": rng.integers(n // 5, size=2 * n), "item": rng.integers(n, size=2 * n)}
    )
    model, fit = timed(lambda: ContentFilter(products).fit(X))
    model.recommend(X["user"][:1])
    serve = timed(lambda: model.recommend(X["user"][:50]))[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    row = {"items": n, "rows": len(X), "fit, s": fit, "a list, ms": 20 * serve, "peak, GB": peak}
    write_table("catalogue", "scale", pd.DataFrame([row]))


if __name__ == "__main__":
    parts = items, peer, domain, noise, pretrained, speed, scale
    {part.__name__: part for part in parts}[sys.argv[1]](*sys.argv[2:])
