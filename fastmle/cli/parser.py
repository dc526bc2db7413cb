"""The grammar of the command line, and its help. It loads nothing heavy."""

import argparse
import re
from collections.abc import Collection, Sequence
from typing import Any, NoReturn

import fastmle as fm
from fastmle.models.choices import INFORMATIONS, INTERVALS

_EXAMPLES = """examples:
  fastmle simulate gamma shape=0.5,2.5 rate=1.5 --n 10,30,100 --reps 1e6 --seed 1 --interval wald,lr
  fastmle simulate bernoulli p=0.2 --n 10:100 --interval wald,score --plot coverage.png
  fastmle simulate weibull shape=2 scale=1 --n 20 --censoring 1.2 --target "quantile(0.1)"
  fastmle simulate lognormal mu=0 sigma=1 --n 50 --model gamma --target "shape / rate" --format csv
  fastmle families

A list is 10,30,100, or an inclusive range: 10:100, or 0.1:0.9:0.05 with a step."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            allow_abbrev=False, epilog=_EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter, **settings
        )

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see {self.prog} --help")


def _parser() -> tuple[_Parser, dict[str, Any]]:
    """The parser, and those of its commands by name."""
    parser = _Parser(prog="fastmle", description=fm.__doc__)
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(dest="command", title="commands")
    about = "draw samples, fit each, and report bias, standard errors and coverage"
    add = commands.add_parser("simulate", help=about, description=about).add_argument
    add("family", help="the law that the data are drawn from; see fastmle families")
    add("parameters", nargs="*", default=[], metavar="NAME=LIST", help="its parameters; lists span a grid")
    add("--n", "-n", action="append", metavar="LIST", help="sample sizes (required)")
    add("--reps", default="1e5", metavar="COUNT", help="replicates in each cell (default: 1e5)")
    add("--seed", help="repeats a run (default: a random one, which is printed)")
    add("--target", action="append", help="a parameter, a formula or quantile(q); repeatable (default: each parameter)")
    add("--interval", action="append", metavar="METHOD", help=f"{', '.join(INTERVALS)}; repeatable (default: wald)")
    add("--level", default="0.95", help="the confidence level, as 0.9 or 90%% (default: 0.95)")
    add("--model", metavar="FAMILY", help="the family fitted (default: the one drawn from)")
    add("--fix", action="append", metavar="NAME=VALUE", help="a parameter of the model that is known; repeatable")
    add("--censoring", metavar="TIME", help='a right-censoring time, or a law of them: "exponential rate=0.5"')
    add("--information", default="observed", metavar="KIND", help=f"{', '.join(INFORMATIONS)} (default: observed)")
    add("--format", default="table", help="table, csv or json, which has null for NaN and infinities (default: table)")
    add("--plot", metavar="PATH", help="also save a picture: .png, .pdf or .svg")
    add("--plot-kind", metavar="KIND", help="coverage (the default), bias, rmse, histogram, qq or zip")
    add("--workers", metavar="COUNT", help="threads (default: every core)")
    add("--checkpoint", metavar="PATH", help="keep progress in this file, and resume from it")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    about = "list the families and their parameters"
    add = commands.add_parser("families", help=about, description=about).add_argument
    add("--format", default="table", help="table, csv or json (default: table)")
    return parser, dict(commands.choices)


def _rejoined(words: Sequence[str]) -> list[str]:
    """Undoes the shell's splitting of `10, 30` and `shape = 2`, and lowers the case of options."""
    joined: list[str] = []
    for word in words:
        if word.startswith("--"):
            name, sign, value = word.partition("=")
            joined.append(name.lower() + sign + value)
        elif joined and (joined[-1].endswith((",", "=")) or (word.startswith((",", "=")) and joined[-1][:1] != "-")):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined


def _unknown(what: str, word: str, choices: Collection[str]) -> ValueError:
    from fastmle.codegen.formula import suggestion

    return ValueError(f"unknown {what} {word!r}; {suggestion(word, choices)}")


def read(words: Sequence[str]) -> argparse.Namespace:
    parser, commands = _parser()
    words = _rejoined(words)
    if words and not words[0].startswith("-"):
        words[0] = words[0].strip().lower()
        if words[0] not in commands:
            raise _unknown("command", words[0], commands)
    given, rest = parser.parse_known_args(words)
    for word in rest:
        if word.startswith("-"):
            options = re.findall(r"--[\w-]+", commands.get(given.command, parser).format_usage())
            raise _unknown("option", word.partition("=")[0], options)
        if given.command != "simulate" or "=" not in word:
            raise ValueError(f"unexpected {word!r}; separate a list with commas, and put a formula in quotes")
        given.parameters = [*given.parameters, word]
    if not (given.command or given.version):
        parser.error("give a command, simulate or families")
    return given
