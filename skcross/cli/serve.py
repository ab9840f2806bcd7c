"""``skcross serve``: answer requests for lists over HTTP."""

import os
import pkgutil
from argparse import Namespace


def run(options: Namespace) -> None:
    """Serve until Ctrl-C or SIGTERM."""
    try:
        from skcross.service import serve
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"skcross serve needs {error.name}: pip install 'skcross[serve]'.", name=error.name
        ) from error
    serve(
        options.model,
        host=options.host,
        port=options.port,
        workers=options.workers,
        token=os.environ.get("SKCROSS_TOKEN"),
        trusted=[pkgutil.resolve_name(name) for name in options.trust],
    )
