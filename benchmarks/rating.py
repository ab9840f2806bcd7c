"""The rating models' accuracy and speed: python -m benchmarks.rating [PART [SET ...]].

The parts are accuracy, planted, networks, review_head, dhcd_fit and factorization, which needs
scikit-surprise and cornac.
"""

import sys
import warnings
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import ParameterGrid
from torch import nn

from benchmarks.timing import race, show, timed
from skcross import CDL, CDN, CFGCN, DHCD, NCF, Bias, MatrixFactorization, RatingBlend, WordLSTM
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
}
MOST_TEST_REVIEWS = 4000
EQUAL = 1.002  # RMSEs within this ratio count as equal


def split(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hold out each user's last fifth, or a random fifth where there are no times."""
    X = SETS[name]()
    cv = TemporalSplit(per_user=True) if "time" in X else WarmSplit(n_splits=1, random_state=1)
    train, test = next(cv.split(X))
    return X.iloc[train], X.iloc[test]


def accuracy(*names: str) -> None:
    rows = {}
    for name in names or SETS:
        train, test = split(name)
        models = {"bias": Bias(), "mf": MatrixFactorization(random_state=0)}
        models |= {"blend": RatingBlend(random_state=0)}
        models |= {"ncf": NCF(random_state=0), "cdn": CDN(random_state=0)}
        models |= {"dhcd": (dhcd := DHCD(random_state=0))} if "review" in train else {}
        rows[name] = row = {}
        for label, model in models.items():
            row[label] = root_mean_squared_error(test["rating"], model.fit(train).predict(test))
            if hasattr(model, "trust_"):
                row[f"{label} share"] = model.network_share_
        if "review" in train:
            reviews = test.sample(min(len(test), MOST_TEST_REVIEWS), random_state=0)
            total = dhcd.review_losses(reviews).sum()
            row["unknown %"] = 100 * total["n_unknown"] / total["n_tokens"]
            row["dhcd perplexity"] = np.exp(total["loss"] / total["n_tokens"])
            row["word lstm"] = WordLSTM(random_state=0).fit(train).perplexity(reviews)
    show("RMSE and perplexity with the defaults", pd.DataFrame(rows).T)


def planted() -> None:
    """Show that each model learns tastes where there are some."""
    models = [Bias(), MatrixFactorization(), NCF(), CDL(), CFGCN(), CDN(), DHCD()]
    X = make_cross_domain(random_state=0).interactions
    train, test = (X.iloc[rows] for rows in next(TemporalSplit(per_user=True).split(X)))
    rows = {}
    for model in models:
        model.random_state = 0
        error = root_mean_squared_error(test["rating"], model.fit(train).predict(test))
        rows[type(model).__name__] = {"rmse": error, "trust": getattr(model, "trust_", np.nan)}
    show("Planted tastes", pd.DataFrame(rows).T)


def dhcd_fit() -> None:
    """Time the default DHCD on Steam."""
    train, _ = split("steam")
    _, seconds = timed(lambda: DHCD(random_state=0).fit(train))
    print(f"DHCD().fit on {len(train):,} rows: {seconds:.1f} s")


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


def networks() -> None:
    """Race whole fits of two epochs.

    The rival of a review head has the full softmax, and so needs fewer steps for one perplexity.
    """
    short, exact = {"max_epochs": 2, "random_state": 0}, {"n_sampled": None, "max_batches": 30}
    contests = [
        *((table, kind(**short), {}) for table in ("douban", "ciao") for kind in (NCF, CDN)),
        ("instruments", CDL(**short), {}),
        *(("instruments", kind(max_batches=45, **short), exact) for kind in (CFGCN, DHCD)),
    ]
    rows = {}
    for table, model, changes in contests:
        name = f"{type(model).__name__}, {table}"
        (train, test), rival = split(table), clone(model).set_params(**changes)
        clone(model).fit(train[:100])  # loads the compiled kernels
        ours = timed(partial(model.fit, train))[1]
        with mock.patch("skcross.neural.estimator.train", plain_loop):
            plain = timed(partial(rival.fit, train))[1]
        rows[name] = {"seconds": ours, "plain seconds": plain, "ratio": plain / ours}
        for label, each in {"": model, "plain ": rival}.items():
            rows[name][f"{label}rmse"] = root_mean_squared_error(test["rating"], each.predict(test))
            if hasattr(each, "perplexity"):
                rows[name][f"{label}perplexity"] = each.perplexity(test[:300])
    show("Whole fits against a plain torch loop", pd.DataFrame(rows).T)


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
    for part in (accuracy, planted, networks, factorization, review_head, dhcd_fit):
        if sys.argv[1:2] in ([], [part.__name__]):
            part(*sys.argv[2:])
