"""Runs the commands and writes their results."""

import argparse
import contextlib
import csv
import importlib
import importlib.util
import json
import math
import os
import sys
from pathlib import Path
from typing import Any

import fastmle as fm
from fastmle.cli.values import choice, study_arguments
from fastmle.fitting.sections import Section, as_text, printable
from fastmle.models import arguments

_FORMATS = ("table", "csv", "json")
_CONNECT_SECONDS = 10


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
    return path, choice("plot kind", given.plot_kind or "coverage", importlib.import_module("fastmle.plots").KINDS)


def _csv_cell(value: Any) -> Any:
    """A spreadsheet reads text that starts with = + - or @ as a formula, and would so read -Inf."""
    if isinstance(value, str):
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-1e999"
    return value


def _json_value(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _rows(records: list[dict[str, Any]]) -> list[list[Any]]:
    """The header, then the values."""
    return [list(records[0]), *(list(each.values()) for each in records)]


def _write(records: list[dict[str, Any]], form: str) -> None:
    if form == "json":
        lines = (json.dumps({key: _json_value(each[key]) for key in each}, allow_nan=False) for each in records)
        print("[", ",\n".join(lines), "]", sep="\n")
    else:
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(_csv_cell, row) for row in _rows(records))


def simulate(given: argparse.Namespace) -> None:
    settings, form, picture = study_arguments(given), choice("format", given.format, _FORMATS), _picture(given)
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
                say(f"seed {study.seed}")
            _write(study.records(), form)
    finally:
        if picture:
            study.plot(picture[1]).savefig(picture[0])


def families(given: argparse.Namespace) -> None:
    records = [
        {"family": name, "parameters": ", ".join(f"{each} in {domain}" for each, domain in family.domains.items())}
        for name, family in fm.families.items()
    ]
    if (form := choice("format", given.format, _FORMATS)) == "table":
        print(as_text([Section("", _rows(records), 1, {0, 1}, [])]))
    else:
        _write(records, form)


def say(message: object) -> None:
    print(f"fastmle: {printable(' '.join(str(message).split()))}", file=sys.stderr)
