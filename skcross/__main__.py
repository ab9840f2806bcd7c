"""``python -m skcross`` is the ``skcross`` command."""

from skcross.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
