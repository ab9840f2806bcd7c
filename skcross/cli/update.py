"""``skcross update``: add new rows, users and items to a saved model."""

from argparse import Namespace
from pathlib import Path

import skcross
from skcross.cli.inputs import Reader, check_output
from skcross.cli.messages import introduce, say, working
from skcross.data.files.reading import join
from skcross.exceptions import warn
from skcross.nesting import unwrap
from skcross.persistence import load_metadata


def run(options: Namespace) -> None:
    """Update the model. Its file is replaced whole, and only if everything succeeded."""
    output = options.output or options.model
    check_output(output, options.files, options)
    version = _version(options.model)
    model, metadata = skcross.load(options.model), load_metadata(options.model)
    reader = Reader(options, unwrap(model)[1]._fitted_data(), metadata.get("reading"))

    applied, fresh = dict.fromkeys(metadata.get("files", ())), []
    files = reader.files(options.files) if options.files else []
    for file in files:
        if (digest := file.digest()) not in applied:
            applied[digest] = None
            fresh.append(file)
    if repeated := [file.path for file in files if not any(file is other for other in fresh)]:
        more = f" and {len(repeated) - 1:,} more" if len(repeated) > 1 else ""
        warn(f"Skipped {repeated[0]}{more}, whose rows the model already has.")
    table = None
    if fresh:
        table = reader.join(fresh)
        introduce(join(fresh), options)
    side = reader.side_tables()
    if not (files or side):
        raise ValueError("Name a file of interactions, or side data such as --item-features.")

    if fresh or side:
        with working(options):
            skcross.partial_fit(model, table, **side)
    elif not options.output:
        return say(options, f"{options.model} is unchanged.")
    if not options.output and _version(options.model) != version:
        raise ValueError(f"Another program replaced {options.model} meanwhile. Update it again.")
    skcross.save(model, output, metadata=metadata | {"files": list(applied)})
    return say(options, f"Saved the updated model as {output}.")


def _version(path: str) -> tuple[int, int]:
    status = Path(path).expanduser().stat()
    return status.st_ino, status.st_mtime_ns
