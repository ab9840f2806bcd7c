"""``skcross recommend``: write the lists of a saved model."""

import sys
from argparse import Namespace

import skcross
from skcross.cli.inputs import Reader, check_output
from skcross.cli.known_ids import as_known
from skcross.cli.messages import counted, say, working
from skcross.data.files import writing
from skcross.data.files.atomic import replacing
from skcross.nesting import innermost, unwrap
from skcross.persistence import load_metadata


def run(options: Namespace) -> None:
    """Write the lists to stdout or to a file."""
    output = None if options.output == "-" else options.output
    form = options.format or writing.format_of(output)
    if output:
        check_output(output, [options.model, *(options.history or ())], options)
    elif form == "parquet" and sys.stdout.isatty():
        raise ValueError("Parquet is not text. Name a file with --output.")
    model, metadata = skcross.load(options.model), load_metadata(options.model)
    data = unwrap(model)[1]._fitted_data()
    reader = Reader(options, data, metadata.get("reading"))

    users = options.users and as_known(options.users, data.everyone)
    if options.users_file:
        users = reader.table(options.users_file, "users")["user"]
    # Most models have no target of their own, so the file remembers that of the fit.
    domain = options.domain or metadata.get("target")
    if domain is None and innermost(model)._target() is None and data.n_domains > 1:
        domains = ", ".join(map(str, data.catalogue.domains.values))
        raise ValueError(f"The model knows several domains. Choose one with --domain: {domains}.")
    with working(options):
        lists = skcross.recommend(
            model,
            users,
            options.k,
            domain=domain and as_known([domain], data.catalogue.domains)[0],
            exclude_seen=not options.include_seen,
            candidates=options.candidates and reader.table(options.candidates, "items"),
            exclude=options.exclude and reader.table(options.exclude, "items"),
            history=options.history and reader.join(reader.files(options.history)),
        )

    if form != "parquet":
        lists["score"] = writing.in_single_precision(lists["score"])
    if form == "csv" and not options.raw_ids:
        lists, n_guarded = writing.guard_formulas(lists)
        if n_guarded:
            note = "so that a spreadsheet keeps them as text. --raw-ids leaves them as they are."
            say(options, f"Put an apostrophe before {counted(n_guarded, 'id')}, {note}")
    if output:
        with replacing(output) as stream:
            writing.write_table(lists, stream, form)
        n_users = counted(lists["user"].nunique(), "user")
        say(options, f"Wrote {counted(len(lists), 'row')} for {n_users} to {output}.")
    else:
        writing.write_table(lists, sys.stdout.buffer, form)
