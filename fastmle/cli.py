"""The `fastmle` command."""

import argparse
import contextlib
import csv
import importlib
import importlib.util
import json
import math
import os
import re
import sys
import warnings
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn

import fastmle as fm
from fastmle.catalogue import as_family
from fastmle.codegen.formula import suggestion
from fastmle.fitting.display import Section, as_text, printable
from fastmle.fitting.inference import INTERVALS
from fastmle.models import arguments
from fastmle.models.family import MAX_CELLS
from fastmle.models.plans import INFORMATIONS

_FORMATS = ("table", "csv", "json")
_BAD_INPUT, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141  # the last two are a shell's 128 + signal
_CONNECT_SECONDS = 10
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


def _read(words: Sequence[str]) -> argparse.Namespace:
    parser, commands = _parser()
    words = _rejoined(words)
    if words and not words[0].startswith("-"):
        words[0] = _choice("command", words[0], commands)
    given, rest = parser.parse_known_args(words)
    for word in rest:
        if word.startswith("-"):
            options = re.findall(r"--[\w-]+", commands.get(given.command, parser).format_usage())
            raise ValueError(f"unknown option {word!r}; {suggestion(word.partition('=')[0], options)}")
        if given.command != "simulate" or "=" not in word:
            raise ValueError(f"unexpected {word!r}; separate a list with commas, and put a formula in quotes")
        given.parameters = [*given.parameters, word]
    if not (given.command or given.version):
        parser.error("give a command, simulate or families")
    return given


def _name(text: str) -> str:
    return re.sub(r"[-\s]+", "_", text.strip().lower())


def _choice(what: str, text: str, choices: Collection[str]) -> str:
    return arguments.choice(what, _name(text), choices)


def _number(what: str, text: str) -> float:
    """Whole numbers stay exact, since a seed may have more digits than a float."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text.replace("−", "-"))
    raise ValueError(f"{what} must be one number, without commas, such as 0.5, 1e6 or 1_000_000, not {text.strip()!r}")


def _range(what: str, text: str) -> list[float]:
    """In decimal arithmetic, so that 0.1:0.3:0.1 gives the very cells of 0.1,0.2,0.3."""
    first, last, step, *rest = (Decimal(str(_number(what, each))) for each in [*text.split(":"), "1"])
    if len(rest) > 1 or not all(each.is_finite() for each in (first, last, step)) or step <= 0 or last < first:
        raise ValueError(f"a range of {what} must rise, as FIRST:LAST or FIRST:LAST:STEP, not {text.strip()!r}")
    if (steps := (last - first) / step) >= MAX_CELLS:
        raise ValueError(f"a study may have at most {MAX_CELLS:,} cells; give {what} a larger step")
    if steps < 1 and last > first:
        raise ValueError(f"the step of {text.strip()!r} is longer than its range; write FIRST:LAST:STEP")
    return [float(first + at * step) for at in range(int(steps) + 1)]


def _numbers(what: str, text: str) -> list[float]:
    text = text.strip(" ,[]()")
    if re.search(r",\s*0\d", text) or re.fullmatch(r"[-+]?[1-9](,\d{3})+", text):
        raise ValueError(
            f"{what} {text} is ambiguous, since commas separate values; write one number as in 2500 or 0.05, "
            "or a list as in 2, 500"
        )
    parts = text.split(",")
    return [each for part in parts for each in (_range(what, part) if ":" in part else [_number(what, part)])]


def _assignments(words: Sequence[str], read: Callable[[str, str], Any]) -> dict[str, Any]:
    """From `shape=1,2 rate=3`, however it was quoted."""
    before, *parts = re.split(r"([^\W\d]\w*)\s*=", " ".join(words))
    if before.strip():
        raise ValueError(f"give each parameter as NAME=VALUE, such as shape=2, not {before.strip()!r}")
    values = {}
    for name, text in zip(map(str.lower, parts[::2]), parts[1::2], strict=True):
        if name in values:
            raise ValueError(f"{name} is given twice; for a grid, write {name}=1,2")
        values[name] = read(name, text.strip(" ,"))
    return values


def _items(texts: Sequence[str]) -> list[str]:
    """Splits at the commas that are outside brackets."""
    items, depth = [""], 0
    for character in ",".join(texts).lower():
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            items.append("")
        else:
            items[-1] += character
    return [each.strip() for each in items]


def _target(text: str) -> Any:
    found = re.fullmatch(r"quantile\s*\(([^()]*)\)", text)
    return fm.quantile(_number("a quantile's probability", found[1])) if found else text


def _censoring(text: str) -> Any:
    if not (law := re.fullmatch(r"\s*([A-Za-z][\w-]*)[\s(:,]+(.*?)\)?\s*", text)):
        return _number('--censoring, unless it is a law such as "exponential rate=0.5",', text)
    return as_family(_name(law[1]))(**_assignments([law[2]], _number))


def _level(text: str) -> float:
    value = _number("--level", text.removesuffix("%"))
    return arguments.probability("--level", float(Decimal(str(value)) / 100) if text.endswith("%") else value)


def _study_arguments(given: argparse.Namespace) -> dict[str, Any]:
    family, fixed = as_family(_name(given.family)), _assignments(given.fix or [], _number)
    model = as_family(_name(given.model)) if given.model is not None else family
    known = fixed if model is family else {}
    truth = family(**known | _assignments(given.parameters, _numbers))
    if not given.n:
        raise ValueError("give the sample sizes, as in --n 10,30,100")
    settings = {
        "truth": truth,
        "n": [each for text in given.n for each in _numbers("--n", text)],
        "reps": _number("--reps", given.reps),
        "model": model.fix(**fixed) if fixed else None if model is family else model,
        "targets": given.target and [_target(each) for each in _items(given.target)],
        "intervals": given.interval and [_choice("interval", each, INTERVALS) for each in _items(given.interval)],
        "confidence_level": _level(given.level),
        "information": _choice("information", given.information, INFORMATIONS),
    }
    if given.seed is not None:
        settings["rng"] = arguments.count("--seed", _number("--seed", given.seed), 0, 2**128)
    if given.workers is not None:
        settings["workers"] = _number("--workers", given.workers)
    if given.censoring is not None:
        settings["censoring"] = _censoring(given.censoring)
    if given.checkpoint is not None:
        settings["checkpoint"] = Path(given.checkpoint).expanduser()
    return settings


def _require(module: str, option: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise ImportError(f"{option} needs {module}; install fastmle with its extra, as in pip install '.[{extra}]'")


def _picture(given: argparse.Namespace) -> tuple[Path, str] | None:
    """Where to save which plot. It is checked first, so that a slip does not cost a long run."""
    if given.plot is None:
        if given.plot_kind is not None:
            raise ValueError("--plot-kind needs --plot PATH")
        return None
    _require("matplotlib", "--plot", "plot")
    path = Path(given.plot).expanduser()
    arguments.choice("picture format", path.suffix.lower(), (".png", ".pdf", ".svg", ".eps", ".jpg", ".tiff"))
    if path.is_dir() or not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"cannot write the plot {str(path)!r}; name a file in a folder that exists and is writable")
    return path, _choice("plot kind", given.plot_kind or "coverage", importlib.import_module("fastmle.plots").KINDS)


def _csv_cell(value: Any) -> Any:
    """A spreadsheet reads text that starts with = + - or @ as a formula, and would so read -Inf."""
    if isinstance(value, str):
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-1e999"
    return value


def _json_value(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write(records: list[dict[str, Any]], form: str) -> None:
    if form == "json":
        lines = (json.dumps({key: _json_value(each[key]) for key in each}, allow_nan=False) for each in records)
        print("[", ",\n".join(lines), "]", sep="\n")
    else:
        rows = [list(records[0]), *(list(each.values()) for each in records)]
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(_csv_cell, row) for row in rows)


def _simulate(given: argparse.Namespace) -> None:
    settings, form, picture = _study_arguments(given), _choice("format", given.format, _FORMATS), _picture(given)
    with contextlib.ExitStack() as stack:
        if given.scheduler is not None:
            _require("distributed", "--scheduler", "dask")
            from distributed import Client

            client = Client(given.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            settings["executor"] = stack.enter_context(client)
        study = fm.simulate(**settings)
    # Neither output is lost when the other fails.
    try:
        if form == "table":
            print(study)
        else:
            if given.seed is None:
                _say(f"seed {study.seed}")
            _write(study.records(), form)
    finally:
        if picture:
            study.plot(picture[1]).savefig(picture[0])


def _families(given: argparse.Namespace) -> None:
    records = [
        {"family": name, "parameters": ", ".join(f"{each} in {domain}" for each, domain in family.domains.items())}
        for name, family in fm.families.items()
    ]
    if (form := _choice("format", given.format, _FORMATS)) == "table":
        rows = [list(records[0]), *(list(each.values()) for each in records)]
        print(as_text([Section("", rows, 1, {0, 1}, [])]))
    else:
        _write(records, form)


def _say(message: object) -> None:
    print(f"fastmle: {printable(' '.join(str(message).split()))}", file=sys.stderr)


def main(words: Sequence[str] | None = None) -> int:
    """Runs a command line, and returns its exit code."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            given = _read(sys.argv[1:] if words is None else words)
            if given.version:
                print("fastmle", importlib.import_module("importlib.metadata").version("fastmle"))
            else:
                (_simulate if given.command == "simulate" else _families)(given)
            sys.stdout.flush()
    except KeyboardInterrupt:
        _say("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it flushes at exit
        return _BROKEN_PIPE
    except (ValueError, TypeError, OverflowError, OSError, ImportError) as error:
        _say(f"error: {error}")
        return _BAD_INPUT
    return 0
