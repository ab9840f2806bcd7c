import gc

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from skcross.datasets import make_cross_domain

# By default, collecting garbage takes a tenth of the time, most of it while numba compiles.
gc.set_threshold(100_000)
matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def interactions():
    return make_cross_domain(random_state=0).interactions
