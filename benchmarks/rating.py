"""The rating models' accuracy and speed: python -m benchmarks.rating [PART [SET ...]].

The parts are accuracy, dhcd, updates, networks, review_head and factorization, which needs
scikit-surprise and cornac.
"""

import sys
import warnings
from copy import copy
from functools import partial
from time import process_time
from unittest import mock

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import ParameterGrid
from torch import nn

from benchmarks.results import write_table
from benchmarks.timing import race, show, timed
from skcross import CDL, CDN, DHCD, NCF, Bias, MatrixFactorization, RatingBlend
from skcross.datasets import load_amazon, load_movielens, load_table, make_cross_domain
from skcross.exceptions import UnknownUserWarning
from skcross.model_selection import TemporalSplit, WarmSplit
from skcross.neural import loop
from skcross.rating.corpus import Corpus
from skcross.rating.review_head import ReviewHead
from skcross.rating.reviews import END, PADDING, as_targets, learn_vocabulary, read_words
from skcross.rating.word_lstm import LanguageNetwork
from skcross.text.tokens import Tokens
from skcross.text.vocabulary import pad, take

SETS = {
    "steam": lambda: load_table("steam"),
    "tripadvisor": lambda: load_table("tripadvisor"),
    "instruments": lambda: load_amazon("Musical_Instruments"),
    "magazines": lambda: load_amazon("Magazine_Subscriptions", year=2018),
    "toys": lambda: load_table("amazon-toys-beauty").dropna(),
    "movielens": lambda: load_movielens().interactions,
    "douban": lambda: load_table("douban"),
    "yelp": lambda: load_table("yelp-interactions"),
    "ciao": lambda: load_table("ciao-interactions"),
    "planted": lambda: make_cross_domain(random_state=0).interactions,
}
MOST_TEST_REVIEWS = 4000
EQUAL = 1.002  # RMSEs within this ratio count as equal


def split(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hold out each user's last fifth, or a random fifth where there are no times."""
    X = SETS[name]()
    cv = TemporalSplit(per_user=True) if "time" in X else WarmSplit(n_splits=1, random_state=1)
    train, test = next(cv.split(X))
    return X.iloc[train], X.iloc[test]


def squared_errors(model, test: pd.DataFrame) -> pd.Series:
    return (model.predict(test) - test["rating"]) ** 2


def change(errors: pd.Series, reference: pd.Series, users: pd.Series) -> str:
    """Return the change of the RMSE in percent, with its 95% interval over users."""
    changes = 50 * (errors - reference) / reference.mean()
    by_user = (changes - changes.mean()).groupby(users).sum()
    return f"{changes.mean():+.2f}±{1.96 * np.linalg.norm(by_user) / len(changes):.2f}"


def accuracy(*names: str) -> None:
    for name in names or SETS:
        (train, test), row = split(name), {}
        for kind in Bias, MatrixFactorization, RatingBlend, NCF, CDN:
            model = (kind() if kind is Bias else kind(random_state=0)).fit(train)
            share = f"({model.network_share_:.0%})" if hasattr(model, "trust_") else ""
            row[kind.__name__] = f"{squared_errors(model, test).mean() ** 0.5:.4f}{share}"
        write_table("rating", "accuracy", pd.DataFrame([row], pd.Index([name], name="set")))


def dhcd(*names: str) -> None:
    """Compare the default DHCD with its own blend, and with CDN, which lacks its reviews."""
    for name in names or ("steam", "tripadvisor", "instruments", "magazines", "planted"):
        train, test = split(name)
        cdn = squared_errors(CDN(random_state=0).fit(train), test)
        model, seconds = timed(partial(DHCD(random_state=0).fit, train))
        perplexity = model.perplexity(
            test.sample(min(len(test), MOST_TEST_REVIEWS), random_state=0)
        )
        print(f"{name}: a fit of {seconds:.1f} s, and a perplexity of {perplexity:.1f}")
        errors, model.trust_ = squared_errors(model, test), 0.0
        row = {
            "RMSE": f"{errors.mean() ** 0.5:.4f}({model.network_share_:.0%})",
            "against its blend, %": change(errors, squared_errors(model, test), test["user"]),
            "against CDN, %": change(errors, cdn, test["user"]),
        }
        write_table("rating", "dhcd", pd.DataFrame([row], pd.Index([name], name="set")))


def cpu_seconds(work, rows: pd.DataFrame) -> float:
    start = process_time()
    work(rows)
    return process_time() - start


def updates(*names: str) -> None:
    """Compare `partial_fit` with a refit, when each day brings 1% of the rows."""
    rows = {}
    for name in names or ("steam", "movielens"):
        train, test = split(name)
        train, day = train.drop(columns="review", errors="ignore"), len(train) // 100
        train = train.sort_values("time", kind="stable")
        for model in Bias(), MatrixFactorization(random_state=0):
            once, daily = (clone(model).fit(train[: -n * day]) for n in (1, 15))
            refit = min(cpu_seconds(model.fit, train) for _ in range(3))
            ratio = min(cpu_seconds(copy(once).partial_fit, train[-day:]) for _ in range(3)) / refit
            once.partial_fit(train[-day:])
            for days in np.split(np.arange(-15 * day, 0), 15):
                daily.partial_fit(train.iloc[days])
            best, *errors = (squared_errors(m, test).mean() ** 0.5 for m in (model, once, daily))
            rows[name, type(model).__name__] = ratio, *np.divide(errors, best)
    columns = "CPU time", "RMSE after a day", "RMSE after 15 days"
    show("Updates, as shares of a refit's figure", pd.DataFrame(rows, columns).T)


def plain_loop(module: nn.Module, batches, updates, *, max_epochs: int, **_) -> pd.DataFrame:
    """Stand in for the shared loop: dense gradients and torch's Adam, on the same batches."""
    for table in module.modules():
        if isinstance(table, nn.Embedding):
            table.sparse = False
    optimizer = torch.optim.Adam(
        {"params": each.parameters, "lr": each.learning_rate, "weight_decay": each.weight_decay}
        for each in updates
    )
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, max_epochs)
    for _epoch in range(max_epochs):
        for batch in batches:
            optimizer.zero_grad()
            module.loss(**loop.as_tensors(batch, "cpu"))["loss"].backward()
            optimizer.step()
        schedule.step()
    return pd.DataFrame()


def plain_squares(vectors: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return weights @ vectors.square().sum(1)


def training_seconds(model, train: pd.DataFrame, train_loop) -> float:
    """Fit with a loop, and return the time spent in it."""
    seconds = []

    def measured(*arguments, **settings) -> pd.DataFrame:
        history, own = timed(partial(train_loop, *arguments, **settings))
        seconds.append(own)
        return history

    with mock.patch("skcross.neural.estimator.train", measured):
        model.fit(train)
    return sum(seconds)


def networks() -> None:
    """Race four epochs. The plain CDL encodes its items in every step."""
    contests = [(table, kind) for table in ("douban", "ciao") for kind in (NCF, CDN)]
    rows = {}
    for table, kind in [*contests, ("instruments", CDL)]:
        train, test = split(table)
        model, rival = (kind(max_epochs=4, patience=None, random_state=0) for _ in range(2))
        clone(model).set_params(max_epochs=1).fit(train[:100])  # loads the kernels
        ours = training_seconds(model, train, loop.train)
        with (
            mock.patch("skcross.rating.cdl._STEPS_JOINED", 1),
            mock.patch("skcross.rating.cdl.weighted_squares", plain_squares),
            mock.patch("skcross.rating.network.weighted_squares", plain_squares),
        ):
            plain = training_seconds(rival, train, plain_loop)
        rmse, plain_rmse = (squared_errors(each, test).mean() ** 0.5 for each in (model, rival))
        rows[f"{kind.__name__}, {table}"] = plain / ours, rmse / plain_rmse
    table = pd.DataFrame(rows, ["speed", "RMSE"]).T.rename_axis("against plain torch")
    write_table("neural", "rating", table, {"speed": ".1f", "RMSE": ".3f"})


def as_one_domain(train: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give every (domain, item) an id of its own, as the peers know no domains."""
    X = pd.concat([train, test])
    X = X.assign(item=X.groupby(["domain", "item"]).ngroup())[["user", "item", "rating"]]
    return X[: len(train)], X[len(train) :]


def fit_cornac(train: pd.DataFrame, **settings: float) -> object:
    import cornac

    triples = list(zip(*(train[column].tolist() for column in train), strict=True))
    return cornac.models.MF(**settings).fit(cornac.data.Dataset.from_uir(triples))


def fit_surprise(train: pd.DataFrame, **settings: float) -> object:
    import surprise

    reader = surprise.Reader(rating_scale=(train["rating"].min(), train["rating"].max()))
    rows = surprise.Dataset.load_from_df(train, reader).build_full_trainset()
    return surprise.SVD(init_std_dev=0.01, random_state=0, **settings).fit(rows)


def cornac_ratings(model, test: pd.DataFrame) -> np.ndarray:
    """Predict in bulk; a row of zeros serves unknown users and items."""
    users = test["user"].map(model.uid_map).fillna(-1).astype(int)
    items = test["item"].map(model.iid_map).fillna(-1).astype(int)
    user = np.pad(np.c_[model.u_biases, model.u_factors], [(0, 1), (0, 0)])[users]
    item = np.pad(np.c_[model.i_biases, model.i_factors], [(0, 1), (0, 0)])[items]
    ratings = model.global_mean + user[:, 0] + item[:, 0] + np.vecdot(user[:, 1:], item[:, 1:])
    return ratings.clip(model.min_rating, model.max_rating)


def factorization(*names: str) -> None:
    """Race from a table to a fitted model. The peers' settings are chosen on the test rows."""
    grid = {
        "max_iter": [10, 20, 40],
        "learning_rate": [0.005, 0.01, 0.02],
        "lambda_reg": [0.02, 0.1],
    }
    for name in names or ("steam", "douban", "movielens"):
        train, test = as_one_domain(*split(name))
        error = partial(root_mean_squared_error, test["rating"])
        tried = [
            (error(cornac_ratings(fit_cornac(train, **settings), test)), settings)
            for settings in ParameterGrid(grid)
        ]
        good = [each for each in tried if each[0] <= EQUAL * min(rmse for rmse, _ in tried)]
        peer_rmse, best = min(good, key=lambda each: (each[1]["max_iter"], each[0]))
        for epochs in (3, 5, 10, 20):
            level = MatrixFactorization(max_epochs=epochs, random_state=0)
            if error(level.fit(train).predict(test)) <= EQUAL * peer_rmse:
                break
        default = MatrixFactorization(random_state=0)
        same = {"n_epochs": best["max_iter"], "lr_all": best["learning_rate"]}
        fits = {
            f"skcross, {epochs} epochs": partial(level.fit, train),
            "skcross, defaults": partial(default.fit, train),
            "cornac": partial(fit_cornac, train, **best),
            "surprise": partial(
                fit_surprise, train, n_factors=10, reg_all=best["lambda_reg"], **same
            ),
        }
        table = race(fits)
        by_surprise = [each.est for each in fits["surprise"]().test(test.itertuples(index=False))]
        ours = [error(model.predict(test)) for model in (level, default)]
        show(
            f"{name}, peers with {best}", table.assign(rmse=[*ours, peer_rmse, error(by_surprise)])
        )


def review_head(*names: str) -> None:
    """Race a pass over the same 1,280 reviews, with one vocabulary, width and batch size."""
    for name in names or ("steam",):
        words, ends = read_words(split(name)[0]["review"].to_numpy(), 100)
        rng = np.random.default_rng(0)
        targets = as_targets(words, ends, learn_vocabulary(words, 5, 10_000, np.arange(len(words))))
        targets = take(targets, rng.choice(np.flatnonzero(np.diff(targets.offsets)), 1280))
        fits = {"skcross": train_head, "padded, full softmax": train_plain_lstm}
        table = race({label: partial(fit, targets) for label, fit in fits.items()}, repeats=2)
        speed = len(targets.codes) / table["seconds"]
        show(f"{name}, {len(targets.words):,} words", table.assign(tokens_per_second=speed))


def train_head(targets: Tokens) -> None:
    rng, everything = np.random.default_rng(0), np.arange(len(targets))
    corpus = Corpus(targets, 0 * everything, everything, everything[:0])
    network = LanguageNetwork(
        ReviewHead(
            np.bincount(targets.codes, minlength=len(targets.words)), 0, 64, 128, n_sampled=256
        )
    )
    updates = [loop.Update(network.parameters(), 0.01)]
    loop.train(network, corpus.batches(32, None, rng), updates, max_epochs=1)


def train_plain_lstm(targets: Tokens) -> None:
    size = len(targets.words)
    layers = [nn.Embedding(size, 64), nn.LSTM(64, 128, batch_first=True), nn.Linear(128, size)]
    embed, lstm, output = layers
    optimizer = torch.optim.Adam(nn.ModuleList(layers).parameters(), fused=True)
    for rows in np.arange(len(targets)).reshape(-1, 32):
        tokens = torch.from_numpy(pad(take(targets, rows), PADDING))
        previous = nn.functional.pad(tokens[:, :-1].clamp(min=0), (1, 0), value=END)
        logits = output(lstm(embed(previous))[0]).flatten(0, 1)
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, tokens.flatten(), ignore_index=PADDING).backward()
        optimizer.step()


if __name__ == "__main__":
    warnings.simplefilter("ignore", UnknownUserWarning)
    for part in (accuracy, dhcd, updates, networks, factorization, review_head):
        if sys.argv[1:2] in ([], [part.__name__]):
            part(*sys.argv[2:])
