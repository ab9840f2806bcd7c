import os
import shutil
import subprocess
import sys
from pathlib import Path

import skcross

SERVE = """
import pandas as pd, skcross
from skcross.ranking import kernels
skcross.Popularity().fit(pd.DataFrame({"user": [1, 2], "item": [1, 2]})).predict([[1, 2]])
print(kernels.__file__, len(kernels.dot_pairs.stats.cache_hits))
"""


def output(code, folder, **variables):
    kept = {name: v for name, v in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=kept | variables, text=True).split()


def unwritable_install(folder):
    """Put a file where each cache folder would go: permissions do not bind a superuser."""
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(skcross.__file__).parent, folder / "skcross", ignore=ignored)
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    return str(package / "ranking" / "kernels.py")


def test_a_read_only_install_keeps_its_kernels_in_the_users_cache(tmp_path):
    kernels = unwritable_install(tmp_path)
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    assert output(SERVE, tmp_path, **home) == [kernels, "0"]
    assert output(SERVE, tmp_path, **home) == [kernels, "1"]


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    kernels = unwritable_install(tmp_path)
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], kernels)
    assert output(SERVE, tmp_path, **home) == [kernels, "0"]


def test_importing_the_package_imports_no_heavy_library(tmp_path):
    loaded = output("import sys, skcross; print(*sys.modules)", tmp_path)
    assert not {"numba", "pandas", "sklearn", "torch", "dask"} & set(loaded)


def test_fitting_als_loads_no_compiler(tmp_path):
    code = "import sys, skcross; skcross.ALS(2).fit([[1, 1], [2, 2]]); print(*sys.modules)"
    assert "numba" not in output(code, tmp_path)
