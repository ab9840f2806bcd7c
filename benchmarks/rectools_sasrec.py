"""Print the seconds of rectools' SASRec, in its published setting: CSV_FILE N_EPOCHS."""

import sys
from time import perf_counter

import pandas as pd
from pytorch_lightning import Trainer
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def quiet_trainer() -> Trainer:
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(
        max_epochs=int(sys.argv[2]), accelerator="cpu", enable_model_summary=False, **quiet
    )


def fit_seconds(rows: pd.DataFrame) -> float:
    dataset = Dataset.construct(rows)
    model = SASRecModel(
        n_blocks=1,
        n_heads=1,
        n_factors=64,
        dropout_rate=0.2,
        session_max_len=50,
        loss="sampled_softmax",
        n_negatives=256,
        get_trainer_func=quiet_trainer,
    )
    start = perf_counter()
    model.fit(dataset)
    return perf_counter() - start


if __name__ == "__main__":
    rows = pd.read_csv(sys.argv[1]).rename(columns={"user": "user_id", "item": "item_id"})
    rows = rows.assign(weight=1.0, datetime=pd.to_datetime(rows.index, unit="s"))
    fit_seconds(rows.head(100))  # warms up
    print(fit_seconds(rows))
