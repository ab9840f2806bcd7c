"""``skcross compare``: choose a split and models where the options leave them open, and compare."""

from argparse import Namespace
from importlib.util import find_spec
from typing import Any

import pandas as pd

from skcross import model_selection
from skcross.cli.demo import DEMO_MODELS, demo_data, explain_demo
from skcross.cli.inputs import Reader, check_output
from skcross.cli.messages import introduce, say, working, working_in_processes
from skcross.cli.models import build_models, check_target, check_used
from skcross.cli.side_data import read_side_data
from skcross.model_selection.splitters import has_times
from skcross.preprocessing import MinRating

# With fewer shared users, a cold split would hold out too few to tell models apart.
_ENOUGH_SHARED_USERS = 50
_NEW_ITEM_SPLITS = ("cold-item", "new-domain")


def run(options: Namespace) -> None:
    """Print the ranked table of a comparison."""
    if options.html:
        check_output(options.html, options.files, options)
    reader, side = Reader(options), dict[str, Any]()
    if options.files:
        table = reader.join(reader.files(options.files))
    else:
        table, side, note = demo_data(options)
        reader.notes.append(note)
    n_shared = introduce(table, options)
    given = read_side_data(reader)
    side |= given
    check_target(options.target, table, {})
    if isinstance(options.min_rating, float):
        # Marked in the table, dislikes teach no model, the report's own baselines included.
        table = MinRating(options.min_rating).fit_transform(table)
    if options.event_weights:
        weights = ", ".join(f"{kind} {x:g}" for kind, x in options.event_weights.items())
        reader.notes.append(f"The chosen models weigh events by their kind: {weights}.")

    split = _choose_split(table, n_shared, reader.advice_on_times(), options)
    cv = _make_splitter(split, side, options)
    names = options.models or _default_models(table, side, split, n_shared)
    if not (options.files or options.models or options.split):
        names = DEMO_MODELS
    # The report itself uses the catalogue, and the splitter the friends.
    used_anyway = {"item_features", "friends"} if split == "bridge" else {"item_features"}
    check_used(names, side, given.keys() - used_anyway)
    models = build_models(names, side, options)
    say(options, f"Comparing {', '.join(models)} with --split {split}.")
    with (working if options.jobs in (None, 1) else working_in_processes)(options):
        report = model_selection.compare(
            models,
            table,
            cv=cv,
            metrics=options.metrics,
            exclude_seen=not options.include_seen,
            min_rating=options.min_rating,
            item_features=side.get("item_features"),
            notes=reader.notes,
            n_jobs=options.jobs,
            random_state=options.seed,
            verbose=False if options.quiet else None,
        )
    if options.html:
        report.to_html(options.html)
        say(options, f"Wrote {options.html}.")
    print(report)
    if names is DEMO_MODELS:
        print(explain_demo(report))


def _choose_split(table: pd.DataFrame, n_shared: int, advice: str, options: Namespace) -> str:
    """Test on the future if there are times, or else ask the cross-domain question if we can."""
    if has_times(table if options.target is None else table[table["domain"] == options.target]):
        return options.split or "temporal"
    if options.split == "temporal":
        raise ValueError(
            f"--split temporal needs times, and none were read.{advice} --split last-item goes by "
            "the order of the rows."
        )
    if advice and not options.split:
        say(options, f"No times were read, so the split is random.{advice}")
    return options.split or ("cold" if n_shared >= _ENOUGH_SHARED_USERS else "warm")


def _make_splitter(split: str, side: dict[str, Any], options: Namespace) -> Any:
    target, draws = options.target, {"n_splits": options.splits, "random_state": options.seed}
    if split in {"cold", "new-domain"} and target is None:
        raise ValueError(f"--split {split} holds out users of one domain: name it with --target.")
    if options.keep is not None and split != "new-domain":
        raise ValueError("--keep belongs to --split new-domain.")
    if split in _NEW_ITEM_SPLITS and not {"item_features", "item_tags"} & side.keys():
        raise ValueError(f"--split {split} holds out all rows of some items: give --item-features.")
    match split:
        case "temporal":
            return model_selection.TemporalSplit(target)
        case "last-item":
            return model_selection.LastItemSplit(target)
        case "cold":
            return model_selection.ColdUserSplit(target, **draws)
        case "cold-item":
            return model_selection.ColdItemSplit(target, **draws)
        case "new-domain":
            return model_selection.NewDomainSplit(target, options.keep or 0.0, **draws)
        case "bridge" if "friends" in side:
            return model_selection.BridgeUserSplit(side["friends"], target, **draws)
        case "bridge":
            raise ValueError("--split bridge holds out users who have friends: give --friends.")
    return model_selection.WarmSplit(target, **draws)


def _default_models(
    table: pd.DataFrame, side: dict[str, Any], split: str, n_shared: int
) -> list[str]:
    """Choose the quick models that the data can support. None of them needs torch."""
    names = ["autocross"]
    if split not in _NEW_ITEM_SPLITS:
        names += ["als", "ease", "graphfilter"]
        if n_shared >= _ENOUGH_SHARED_USERS:
            names += ["cmf", "emcdr"]
        if split not in {"cold", "bridge"} and table["domain"].nunique() > 1:
            names.append("singledomain:als")  # It shows whether the other domains help at all.
    if split in {"temporal", "last-item"}:
        names.append("nextitem")
    if {"item_features", "user_features"} & side.keys():
        names.append("contentfilter")
    if "friends" in side:
        names.append("friendvote")
    if {"user_tags", "item_tags"} <= side.keys():
        names.append("esamatcher" if "encyclopedia" in side else "lexicalmatcher")
    # implicit has no wheels for the newest Python, so it is not installed there by default.
    return names if find_spec("implicit") else [name for name in names if "als" not in name]
