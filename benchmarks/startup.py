"""Time `skcross recommend` for one user, against importing the libraries that it stands on.

python -m benchmarks.startup [REPEATS]
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import skcross
from benchmarks.timing import race, show


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def main(repeats=5):
    shop = skcross.datasets.make_shop(random_state=0)
    models = {"ALS": skcross.ALS(), "AutoCross": skcross.AutoCross("music")}
    contenders = {"import pandas, sklearn": partial(python, "-c", "import pandas, sklearn")}
    with TemporaryDirectory() as folder:
        for name, model in models.items():
            skcross.save(model.fit(shop.interactions), path := Path(folder, name))
            options = ["--users", shop.interactions["user"][0], "--domain", "music"]
            contenders[name] = partial(python, "-m", "skcross", "recommend", path, *options)
            contenders[name]()  # The first run compiles.
        show("A new process that lists ten items for one user", race(contenders, repeats))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
