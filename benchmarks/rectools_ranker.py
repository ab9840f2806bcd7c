"""Print rectools' best time for the top 10 of the factors in a folder, and leave its scores."""

import sys
import timeit
from pathlib import Path

import numpy as np
from rectools.models.rank import Distance, ImplicitRanker
from scipy import sparse
from threadpoolctl import threadpool_limits

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    factors, seen = np.load(folder / "factors.npz"), sparse.load_npz(folder / "seen.npz")
    ranker = ImplicitRanker(Distance.DOT, factors["users"], factors["items"])
    results = []

    def rank() -> None:
        results.append(ranker.rank(np.arange(seen.shape[0]), 10, seen))

    with threadpool_limits(1, "blas"):
        print(min(timeit.repeat(rank, number=1, repeat=2)))
    np.save(folder / "scores.npy", results[0][2])
