"""``skcross fit``: train a model and save it."""

from argparse import Namespace
from time import perf_counter

import skcross
from skcross.cli.inputs import Reader, check_output
from skcross.cli.messages import introduce, say, working
from skcross.cli.models import build_models, check_target, check_used
from skcross.cli.side_data import read_side_data
from skcross.nesting import innermost, unwrap


def run(options: Namespace) -> None:
    """Fit the model, and save with it what `recommend` and `update` need to know."""
    check_output(options.output, options.files, options)
    reader = Reader(options)
    table, digests = None, []
    if options.files:
        files = reader.files(options.files)
        table, digests = reader.join(files), [file.digest() for file in files]
        del files
        introduce(table, options)
        if "time" not in table.columns and (advice := reader.advice_on_times()):
            say(options, f"No times were read.{advice}")
    side = read_side_data(reader)
    check_used([options.model], side, side)
    [model] = build_models([options.model], side, options).values()
    if table is not None:
        check_target(options.target, table, side)
    elif not (side and innermost(model)._fits_without_interactions):
        raise ValueError("Name a file of interactions: skcross fit FILE ... --output MODEL.")

    say(options, f"Fitting {options.model}.")
    start = perf_counter()
    with working(options):
        model.fit(table)
    seconds = perf_counter() - start
    for encoder in unwrap(model)[1]._fitted_data().encoders.values():
        readings = (f"{row.column} ({row.read_as})" for row in encoder.summary().itertuples())
        say(options, f"Features: {', '.join(readings)}.")
    metadata = {"target": options.target, "reading": reader.settings, "files": digests}
    skcross.save(model, options.output, metadata=metadata)
    say(options, f"Fitted in {seconds:.1f} s, and saved as {options.output}.")
