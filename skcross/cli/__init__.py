"""The ``skcross`` command. Each command is a module, which is imported when it has work to do."""

import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from skcross.cli.arguments import make_parser
from skcross.cli.startup import import_libraries

# The shell's codes for a program ended by Ctrl-C and by a closed pipe.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
# Their messages are written for users. Any other error is shown with its type.
_EXPLAINED = (ValueError, TypeError, OSError, MemoryError, ImportError, FloatingPointError)
# The parameters that their advice may name, where the option is spelled differently.
_FLAGS = {"cv": "--split", "min_rating": "--min-rating", "exclude_seen": "--include-seen"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code: 0, 1 for a failure, or 2 for wrong usage."""
    try:
        return _run(argv)
    except BrokenPipeError:
        # Python flushes stdout once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        print("skcross: interrupted", file=sys.stderr)
        return _INTERRUPTED


def _run(argv: Sequence[str] | None) -> int:
    try:
        options = make_parser().parse_args(argv)
    except SystemExit as done:
        sys.stdout.flush()
        return int(done.code or 0)
    try:
        if argv is None:  # The process is the command's own.
            import_libraries()
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            import_module(f"skcross.cli.{options.command}").run(options)
        sys.stdout.flush()
    except Exception as error:
        if options.traceback or isinstance(error, BrokenPipeError):
            raise
        print(f"skcross: error: {_describe(error)}", file=sys.stderr)
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, _EXPLAINED) and str(error):
        words = re.findall(r"(?<= )\w+(?=[ ,=]|\.$)", str(error))
        named = [flag for name, flag in _FLAGS.items() if name in words]
        return f"{error} See {', '.join(named)}." if named else str(error)
    return f"{type(error).__name__}: {error} (--traceback shows where)"


def _show_warning(message: Any, *details: Any, **more: Any) -> None:
    print(f"skcross: warning: {message}", file=sys.stderr)
