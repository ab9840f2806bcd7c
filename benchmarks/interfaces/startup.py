"""What a new process pays: imports, the compiled kernels and the command line."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.interfaces.calls import rows
from benchmarks.interfaces.measuring import seconds

NEIGHBOURS = "import pandas, sklearn.base"


def run(*arguments: str, folder: str) -> None:
    # An installed package has its bytecode.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, cwd=folder, env=environment, capture_output=True)


def measure() -> pd.DataFrame:
    commands = {
        f"`{code}`": ["-c", code]
        for code in ("pass", "import skcross", NEIGHBOURS, "from skcross import ALS")
    }
    for line in (
        "--help",
        "fit rows.csv --model als --output als.skcross",
        "recommend als.skcross --users id-5",
        "recommend als.skcross --output lists.csv",
    ):
        commands[f"`skcross {line}`"] = ["-m", "skcross", *line.split()]
    with tempfile.TemporaryDirectory() as folder:
        rows("small", "text").to_csv(Path(folder, "rows.csv"), index=False)
        times = {
            name: seconds(partial(run, *arguments, folder=folder), budget=2.0)
            for name, arguments in commands.items()
        }
    return pd.DataFrame({"ms": 1e3 * pd.Series(times)}).rename_axis("command")
