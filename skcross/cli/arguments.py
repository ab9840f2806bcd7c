"""The options of each command."""

import ast
import textwrap
from argparse import Action, ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from typing import Any, NamedTuple

from skcross.cli.model_names import MODEL_NAMES, model_name

_EXAMPLES = """\
examples:
  skcross compare                                   a demo on generated data
  skcross compare books.csv music.csv --target music --html report.html
  skcross fit books.csv music.csv --target music --output shop.skcross
  skcross recommend shop.skcross --users 17 42 -k 5

exit codes: 0 done, 1 failed, 2 wrong usage, 130 interrupted, 141 pipe closed"""

_FILES = """\
A FILE has a row per interaction: user, item and optionally domain, rating,
weight, time and review. It may be CSV, TSV, Parquet, JSON lines or Excel,
compressed or not. A file with no domain column is the domain of its own name;
DOMAIN=FILE gives it another."""

_MODELS = f"""\
models:
{textwrap.fill(", ".join(MODEL_NAMES), 78, initial_indent="  ", subsequent_indent="  ")}
  Two of them wrap another: singledomain:ease, graphpropagation:esamatcher."""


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
    ):
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            formatter_class=RawDescriptionHelpFormatter,
        )
        add_options(command)
        _add_reading(command)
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
        choices=["cold", "warm", "temporal", "bridge"],
        help="what to hold out: users new to the target, random rows, each user's latest rows, or "
        "users known only through --friends (default: cold if the target shares users, else warm)",
    )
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
    add("--min-rating", type=float, metavar="X", help="count only ratings of X or more")
    add("--min-per-user", type=_count, default=1, metavar="N", help="ignore users with fewer rows")
    add("--min-per-item", type=_count, default=1, metavar="N", help="ignore items with fewer rows")
    add = parser.add_argument_group("side data").add_argument
    add("--friends", metavar="FILE", help="a table of user, friend[, weight]")
    add("--user-tags", metavar="FILE", help="a table of user, tag[, weight]")
    add("--item-tags", metavar="FILE", help="a table of item, tag[, weight][, domain]")
    add(
        "--encyclopedia",
        metavar="FILE",
        help="a table of title, text; a MediaWiki .xml dump; or a saved .encyclopedia",
    )
    add("--links", metavar="FILE", help="a table of source, target: the links of those articles")
    add("--word-vectors", metavar="FILE", help="in word2vec's text or .bin format")


def _add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("files that need explaining").add_argument
    add(
        "--columns",
        type=_columns,
        metavar="ROLE=NAME,...",
        help="headings that are not recognised: user=Kunde,item=Artikel; time= leaves a column "
        "out. For a file with no header, the roles in order: user,item,,rating",
    )
    add("--side-columns", type=_columns, metavar="ROLE=NAME,...", help="the same for other tables")
    add("--encoding", default="utf-8", metavar="NAME", help="such as cp1252 (default: utf-8)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--time-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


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
