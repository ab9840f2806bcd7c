"""The ``serve`` command."""

import os
import pkgutil
from argparse import ArgumentParser, Namespace

_NOTES = """\
POST /recommend takes the arguments of recommend as JSON, such as
{"users": [7], "k": 10}. GET /openapi.json describes the rest. A new file at
MODEL takes over without a restart.

If SKCROSS_TOKEN is set, clients must send "Authorization: Bearer <token>".
Any --host but a loopback address needs it."""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's options."""
    parser.epilog = _NOTES
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved model")
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    add("--port", type=int, default=8000, help="the port; 0 takes a free one (default: 8000)")
    add("--workers", type=int, metavar="N", help="how many processes (default: the cores, up to 4)")
    add(
        "--trust",
        action="append",
        default=[],
        metavar="MODULE:NAME",
        help="a class or function of your own that the model holds; may be repeated",
    )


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
