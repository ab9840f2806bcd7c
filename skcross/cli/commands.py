"""What each command does. Results go to stdout, and everything else to stderr."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from time import perf_counter

import pandas as pd

import skcross
from skcross import model_selection
from skcross.cli import experiment, inputs
from skcross.cli.models import build_models, check_used
from skcross.data.catalogue import check_domain
from skcross.data.files import writing
from skcross.data.files.atomic import replacing
from skcross.nesting import innermost, unwrap
from skcross.persistence import load_metadata
from skcross.preprocessing import MinRating


def compare(options: Namespace) -> None:
    """Print the ranked table of a comparison."""
    if options.html:
        inputs.check_output(options.html, options.files, options)
    given = side = inputs.read_side(options)
    if options.files:
        table = inputs.read_files(options.files, options)
    else:
        _say(options, "No file was named, so this is a demo on generated data.")
        options.target = options.target or experiment.DEMO_TARGET
        table, generated = experiment.demo_data(options)
        side = generated | given
    n_shared = _introduce(table, options)
    if options.min_rating is not None:
        # Marked before the split, a disliked item is not a hit either.
        table, options.min_rating = MinRating(options.min_rating).fit_transform(table), None

    split = options.split or experiment.default_split(n_shared)
    cv = experiment.make_splitter(split, side, options)
    names = options.models or experiment.default_models(table, side, split, n_shared)
    check_used(names, side, given.keys() - ({"friends"} if split == "bridge" else set()))
    models = build_models(names, side, options)
    experiment.warn_of_leaks(table, cv)
    _say(options, f"Comparing {', '.join(models)}.")
    with redirect_stdout(sys.stderr):
        report = model_selection.compare(
            models,
            table,
            cv=cv,
            metrics=options.metrics,
            n_jobs=options.jobs,
            random_state=options.seed,
            verbose=False if options.quiet else None,
        )
    if options.html:
        report.to_html(options.html)
        _say(options, f"Wrote {options.html}.")
    print(f"{experiment.QUESTIONS[split]}\n{report}")


def fit(options: Namespace) -> None:
    """Fit a model and save it."""
    inputs.check_output(options.output, options.files, options)
    side = inputs.read_side(options)
    check_used([options.model], side, side)
    [model] = build_models([options.model], side, options).values()
    table = None
    if options.files:
        table = inputs.read_files(options.files, options)
        _introduce(table, options)
    elif not (side and innermost(model)._fits_without_interactions):
        raise ValueError("Name a file of interactions: skcross fit FILE ... --output MODEL.")

    _say(options, f"Fitting {options.model}.")
    start = perf_counter()
    with redirect_stdout(sys.stderr):
        model.fit(table)
    seconds = perf_counter() - start
    # Most models have no target of their own, so the file remembers it for `recommend`.
    skcross.save(model, options.output, metadata={"target": options.target})
    _say(options, f"Fitted in {seconds:.1f} s, and saved as {options.output}.")


def recommend(options: Namespace) -> None:
    """Write the lists of a saved model."""
    output = None if options.output == "-" else options.output
    form = options.format or writing.format_of(output)
    if output:
        inputs.check_output(output, [options.model, *(options.history or ())], options)
    elif form == "parquet" and sys.stdout.isatty():
        raise ValueError("Parquet is not text. Name a file with --output.")
    model = skcross.load(options.model)
    data = unwrap(model)[1]._fitted_data()

    users = options.users
    if options.users_file:
        users = inputs.read_table(options.users_file, "users", options)["user"]
    domain = options.domain or load_metadata(options.model).get("target")
    if domain is None and innermost(model)._target() is None and data.n_domains > 1:
        domains = ", ".join(map(str, data.catalogue.domains.values))
        raise ValueError(f"The model knows several domains. Choose one with --domain: {domains}.")
    lists = skcross.recommend(
        model,
        None if users is None else inputs.as_known(users, data.everyone),
        options.k,
        domain=domain and inputs.as_known([domain], data.catalogue.domains)[0],
        exclude_seen=not options.include_seen,
        candidates=inputs.read_item_filter(options.candidates, data, options),
        exclude=inputs.read_item_filter(options.exclude, data, options),
        history=inputs.read_history(data, options),
    )

    if form != "parquet":
        lists["score"] = writing.in_single_precision(lists["score"])
    if form == "csv" and not options.raw_ids:
        lists, n_guarded = writing.guard_formulas(lists)
        if n_guarded:
            note = "so that a spreadsheet keeps them as text. --raw-ids leaves them as they are."
            _say(options, f"Put an apostrophe before {n_guarded:,} ids, {note}")
    if output:
        with replacing(output) as stream:
            writing.write_table(lists, stream, form)
        _say(
            options, f"Wrote {len(lists):,} rows for {lists['user'].nunique():,} users to {output}."
        )
    else:
        writing.write_table(lists, sys.stdout.buffer, form)


def _say(options: Namespace, message: str) -> None:
    if not options.quiet:
        print(message, file=sys.stderr)


def _introduce(table: pd.DataFrame, options: Namespace) -> int:
    """Say what was read, and return how many users the target shares with other domains."""
    domains = table.groupby("domain", sort=False)
    if options.target is not None:
        check_domain(options.target, domains.groups)
    _say(options, f"Read the columns {', '.join(table.columns)}.")
    sizes = domains.agg(rows=("user", "size"), users=("user", "nunique"), items=("item", "nunique"))
    for name, rows, users, items in sizes.itertuples():
        _say(options, f"  {name}: {rows:,} rows, {users:,} users, {items:,} items")
    if len(sizes) == 1:
        return 0
    active = table[["user", "domain"]].drop_duplicates()
    shared = active[active["user"].duplicated(keep=False)]
    _say(options, f"  {shared['user'].nunique():,} users are in more than one domain.")
    return int((shared["domain"] == options.target).sum())
