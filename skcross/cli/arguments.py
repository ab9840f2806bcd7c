"""The options of each command."""

import ast
import textwrap
from argparse import (
    Action,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    RawDescriptionHelpFormatter,
)
from typing import Any, NamedTuple

from skcross.cli.model_names import MODEL_NAMES, model_name

_EXAMPLES = """\
examples:
  skcross compare                                   a demo on generated data
  skcross compare books.csv music.csv --target music --html report.html
  skcross fit orders/*.parquet --item-features products.csv -o shop.skcross
  skcross recommend shop.skcross --users 17 42 -k 5
  skcross update shop.skcross today.csv
  skcross serve shop.skcross --port 8000

exit codes: 0 done, 1 failed, 2 wrong usage, 130 interrupted, 141 pipe closed"""

_FILES = """\
A FILE has a row per interaction: user, item and optionally domain, rating,
weight, time, event and review. It may be CSV, TSV, Parquet, JSON lines or
Excel, compressed or not, a folder of Parquet files, or a pattern. A file with
no domain column is the domain of its own name; DOMAIN=FILE gives it another."""

_SERVICE = """\
POST /recommend takes the arguments of recommend as JSON, such as
{"users": [7], "k": 10}. GET /openapi.json describes the rest. A new file at
MODEL takes over without a restart.

If SKCROSS_TOKEN is set, clients must send "Authorization: Bearer <token>".
Any --host but a loopback address needs it."""

_MODELS = f"""\
models:
{textwrap.fill(", ".join(MODEL_NAMES), 78, initial_indent="  ", subsequent_indent="  ")}
  Some wrap another: singledomain:ease, graphpropagation:esamatcher."""


class Setting(NamedTuple):
    """A parameter's value, for one `model` or for all that have the parameter."""

    model: str | None
    name: str
    value: Any


class _ShowVersion(Action):
    """Looks the version up only when asked, which takes longer than all the rest of --help."""

    def __call__(self, parser: ArgumentParser, *given: Any, **more: Any) -> None:
        from importlib.metadata import version

        print("skcross", version("skcross"))
        parser.exit()


class _AddColumns(Action):
    """Adds to what an earlier use of the option said, so that an error's advice can be appended."""

    def __call__(self, parser: ArgumentParser, options: Namespace, new: Any, *flag: Any) -> None:
        old = getattr(options, self.dest)
        if isinstance(old, dict) and isinstance(new, dict):
            new = {role: old.get(role, []) + new.get(role, []) for role in old | new}
        elif isinstance(old, list) and isinstance(new, dict):
            if any(map(any, new.values())):
                parser.error(f"{flag[0]} is either a list of roles or ROLE=NAME pairs, not both.")
            new = ["" if role in new else role for role in old]
        setattr(options, self.dest, new)


def make_parser() -> ArgumentParser:
    """Return the parser of the whole command line."""
    parser = ArgumentParser(
        prog="skcross",
        description="Cross-domain recommendations from files of interactions.",
        epilog=_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, summary, add_options in (
        ("compare", "find out which model is best on your data", _add_compare),
        ("fit", "train a model and save it", _add_fit),
        ("recommend", "list the best items for users, from a saved model", _add_recommend),
        ("update", "add new rows, users and items to a saved model", _add_update),
        ("serve", "answer requests for lists over HTTP", _add_serve),
    ):
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=RawDescriptionHelpFormatter,
        )
        add_options(command)
        command.add_argument("-q", "--quiet", action="store_true", help="report no progress")
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return parser


def _add_compare(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [FILE ...] [--target DOMAIN] [--models A,B] [--html PAGE] [options]"
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="interactions; with none, a built-in demo")
    add("--target", metavar="DOMAIN", help="the domain to recommend in (default: all)")
    add(
        "--models",
        type=lambda text: [model_name(name) for name in _list(text)],
        metavar="A,B",
        help="the models to compare (default: quick ones that suit the data)",
    )
    add("--html", metavar="PAGE", help="also write the report as one HTML page")
    add = parser.add_argument_group("evaluation").add_argument
    add(
        "--split",
        choices=["temporal", "last-item", "warm", "cold", "bridge", "cold-item", "new-domain"],
        help="what to hold out: the rows after one moment, each user's last item, random rows, "
        "users new to the target, users known only through --friends, new items, or the whole "
        "target (default: temporal if there are times, else cold if the target shares users, else "
        "warm)",
    )
    add("--keep", type=float, metavar="SHARE", help="of the users, in new-domain (default: 0)")
    add("--include-seen", "--repeats", action="store_true", help="count a repeat as a hit")
    add("--splits", type=_count, default=3, metavar="N", help="how many splits (default: 3)")
    add("--metrics", type=_list, metavar="A,B", help="such as ndcg@10,recall@20,auc,rmse")
    add("--jobs", type=_count, metavar="N", help="how many fits to run at once (default: 1)")
    _add_training(parser)


def _add_fit(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE ... [--target DOMAIN] [--model NAME] --output MODEL [options]"
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="interactions; the tag matchers need none")
    add("--target", metavar="DOMAIN", help="the domain to recommend in")
    add("--model", type=model_name, default="autocross", metavar="NAME", help="default: autocross")
    add("-o", "--output", required=True, metavar="MODEL", help="the file to save the model in")
    _add_training(parser)


def _add_update(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [FILE ...] [--item-features FILE] [options]"
    parser.epilog = "Files are read with the options that skcross fit had, unless others are given."
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved model, which is replaced once the update is done")
    add("files", nargs="*", metavar="FILE", help="interactions; those already applied are skipped")
    add("-o", "--output", metavar="MODEL", help="save here, and leave the model as it is")
    _add_side_tables(parser)
    _add_reading(parser)


def _add_recommend(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [--users ID ...] [--domain DOMAIN] [-k N] [-o FILE] [options]"
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from skcross fit or skcross.save")
    who = parser.add_mutually_exclusive_group().add_argument
    who("--users", nargs="+", action="extend", metavar="ID", help="default: all known users")
    who("--users-file", metavar="FILE", help="a table with a user column")
    add("--domain", help="default: the target that the model was fitted with")
    add("-k", type=_count, default=10, metavar="N", help="items a user (default: 10)")
    add("-o", "--output", metavar="FILE", help=".csv, .parquet or .jsonl (default: CSV on stdout)")
    add("--format", choices=["csv", "parquet", "jsonl"], help="default: by the output's extension")
    add(
        "--raw-ids",
        action="store_true",
        help="in CSV, put no apostrophe before an id that a spreadsheet would run as a formula",
    )
    add = parser.add_argument_group("which items").add_argument
    add("--include-seen", action="store_true", help="offer items that a user already has")
    add("--candidates", metavar="FILE", help="offer only these: a table of item[, user]")
    add("--exclude", metavar="FILE", help="never offer these: a table of item[, user]")
    add(
        "--history",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="fresh interactions of new or known users, used without a refit",
    )
    _add_reading(parser)


def _add_serve(parser: ArgumentParser) -> None:
    parser.epilog = _SERVICE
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


def _add_training(parser: ArgumentParser) -> None:
    parser.epilog = f"{_FILES}\n\n{_MODELS}"
    add = parser.add_argument_group("training").add_argument
    add(
        "-p",
        "--param",
        type=_setting,
        action="append",
        default=[],
        dest="settings",
        metavar="NAME=VALUE",
        help="a model's parameter, as in n_factors=128 or als.n_factors=128; repeat it for more",
    )
    add("--seed", type=int, default=0, metavar="N", help="fixes every result (default: 0)")
    add(
        "--min-rating",
        type=_min_rating,
        default="auto",
        metavar="X",
        help="a lower rating is a dislike: a number, none, or auto for the middle of a scale",
    )
    add("--event-weights", type=_weights, metavar="KIND=X,...", help="such as view=1,cart=3,buy=10")
    add("--min-per-user", type=_count, default=1, metavar="N", help="ignore users with fewer rows")
    add("--min-per-item", type=_count, default=1, metavar="N", help="ignore items with fewer rows")
    add = _add_side_tables(parser)
    add("--text-encoder", metavar="NAME", help="a pretrained sentence model for the features' text")
    add(
        "--encyclopedia",
        metavar="FILE",
        help="a table of title, text; a MediaWiki .xml dump; or a saved .encyclopedia",
    )
    add("--links", metavar="FILE", help="a table of source, target: the links of those articles")
    add("--word-vectors", metavar="FILE", help="in word2vec's text or .bin format")
    _add_reading(parser)


def _add_side_tables(parser: ArgumentParser) -> Any:
    add = parser.add_argument_group("side data").add_argument
    add("--item-features", metavar="FILE", help="a catalogue: item[, domain] and any other columns")
    add("--user-features", metavar="FILE", help="a table of user and any other columns")
    add("--friends", metavar="FILE", help="a table of user, friend[, weight]")
    add("--user-tags", metavar="FILE", help="a table of user, tag or text[, weight]")
    add("--item-tags", metavar="FILE", help="a table of item, tag or text[, weight][, domain]")
    return add


def _add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("files that need explaining").add_argument
    columns: dict[str, Any] = {"type": _columns, "action": _AddColumns, "metavar": "ROLE=NAME,..."}
    add(
        "--columns",
        **columns,
        help="headings that are not recognised: user=Kunde,item=Artikel; time= leaves a column "
        "out. For a file with no header, the roles in order: user,item,,rating",
    )
    add("--side-columns", **columns, help="the same for other tables")
    add("--header", action=BooleanOptionalAction, help="whether listed columns have a header row")
    add(
        "--skip-invalid",
        action=BooleanOptionalAction,
        help="skip and count rows with no id, such as guests', returns and totals",
    )
    add("--missing", type=_list, metavar="A,B", help="what stands for no id (default: NULL, ...)")
    add("--encoding", metavar="NAME", help="such as cp1252 (default: utf-8)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--time-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, or the unit s, ms, us or ns")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _min_rating(text: str) -> float | str | None:
    try:
        return {"auto": "auto", "none": None}[text.lower()] if text.isalpha() else float(text)
    except (KeyError, ValueError):
        raise ArgumentTypeError(f"it must be a number, auto or none, not {text!r}.") from None


def _weights(text: str) -> dict[str, float]:
    try:
        return {kind.strip(): float(x) for kind, x in (part.rsplit("=", 1) for part in _list(text))}
    except ValueError:
        raise ArgumentTypeError(f"{text!r} must be like view=1,cart=3,buy=10.") from None


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"it must be a whole number of at least 1, not {text!r}.")
    return int(text)


def _list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _columns(text: str) -> list[str] | dict[str, list[str | None]]:
    parts = _list(text)
    if not any("=" in part for part in parts):
        return parts
    headings: dict[str, list[str | None]] = {}
    for part in parts:
        role, equals, heading = part.partition("=")
        if not equals:
            raise ArgumentTypeError(f"{part!r} must be ROLE=NAME, like the others.")
        headings.setdefault(role.strip(), []).append(heading or None)
    return headings


def _setting(text: str) -> Setting:
    key, equals, spelled = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} must be NAME=VALUE, as in n_factors=128.")
    model, _, name = key.strip().rpartition(".")
    if spelled.lower() in {"true", "false", "none"}:
        spelled = spelled.capitalize()
    try:
        value = ast.literal_eval(spelled)
    except (ValueError, SyntaxError):
        value = spelled
    return Setting(model_name(model) if model else None, name.replace("-", "_"), value)
