"""What a new process pays: imports, the compiled kernels and the command line."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.interfaces.calls import SHAPES, rows
from benchmarks.interfaces.measuring import seconds

NEIGHBOURS = "import pandas, sklearn.base"


def run(*arguments: str, folder: str) -> None:
    # An installed package has its bytecode.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, cwd=folder, env=environment, capture_output=True)


def measure() -> pd.DataFrame:
    commands = {f"`{code}`": ["-c", code] for code in ("import skcross", NEIGHBOURS)}
    for model in ("als", "autocross"):
        fit = f"fit rows.csv --model {model} -o {model}"
        commands[f"`fit`, {model}"] = ["-m", "skcross", *fit.split()]
        recommend = f"recommend {model} --users id-5"
        commands[f"`recommend`, {model}"] = ["-m", "skcross", *recommend.split()]
    with tempfile.TemporaryDirectory() as folder:
        rows(SHAPES["small"], "text").to_csv(Path(folder, "rows.csv"), index=False)
        times = {
            name: seconds(partial(run, *arguments, folder=folder), budget=2.0, least=2)
            for name, arguments in commands.items()
        }
    return pd.DataFrame({"seconds": times}).rename_axis("process")
