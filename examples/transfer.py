"""Shared users: CMF, EMCDR, SSCDR and BiTGCF
==========================================

Recommend music from books, to users who are new to music and to those who are not, with an audit
of the split and a transfer matrix.

It runs on Douban if SKCROSS_DATA holds it, and otherwise on planted data.
"""

from pathlib import Path

from skcross import ALS, CMF, EMCDR, SSCDR, BiTGCF, SingleDomain
from skcross.datasets import load_douban, make_cross_domain
from skcross.diagnostics import audit, transfer_matrix
from skcross.model_selection import ColdUserSplit, WarmSplit, compare

PLOTS = Path("build/examples")


def main() -> None:
    try:
        X = load_douban(download=False)
    except FileNotFoundError as error:
        print(f"Using planted data: {error}")
        X = make_cross_domain(random_state=0).interactions
    PLOTS.mkdir(parents=True, exist_ok=True)
    cold, warm = (kind("music", n_splits=1, random_state=0) for kind in (ColdUserSplit, WarmSplit))
    print(audit(X, cv=warm))

    models = {
        "ALS, music alone": SingleDomain(ALS(random_state=0)),
        "ALS, joined": ALS(random_state=0),
        "CMF": CMF(target="music", random_state=0),
        "EMCDR": EMCDR(target="music", random_state=0),
        "EMCDR, MLP": EMCDR(target="music", mapping="mlp", random_state=0),
        "SSCDR": SSCDR(target="music", random_state=0),
        "BiTGCF": BiTGCF(random_state=0),
    }
    for name, cv in (("cold", cold), ("warm", warm)):
        report = compare(models, X, cv=cv)
        print(f"\n{name}: {report}")
        report.plot().savefig(PLOTS / f"transfer_{name}.png")

    gains = transfer_matrix(X, cv=warm)
    print(f"\n{gains}")
    gains.plot().savefig(PLOTS / "transfer_matrix.png")

    model = models["EMCDR"].fit(X)
    reader = X.groupby("user")["domain"].agg(set).eq({"book"}).idxmax()
    best = model.recommend(reader, k=1)["item"].iloc[0]
    print(f"\nWhy user {reader}, who has only books, is offered record {best}:")
    print(model.explain(reader, best, k=5))


if __name__ == "__main__":
    main()
