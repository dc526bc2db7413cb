"""Turns the text of options into the arguments of a study."""

import argparse
import contextlib
import re
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import fastmle as fm
from fastmle.catalogue import as_family
from fastmle.models import arguments
from fastmle.models.choices import INFORMATIONS, INTERVALS
from fastmle.models.family import MAX_CELLS


def _name(text: str) -> str:
    return re.sub(r"[-\s]+", "_", text.strip().lower())


def choice(what: str, text: str, choices: Collection[str]) -> str:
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


def study_arguments(given: argparse.Namespace) -> dict[str, Any]:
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
        "intervals": given.interval and [choice("interval", each, INTERVALS) for each in _items(given.interval)],
        "confidence_level": _level(given.level),
        "information": choice("information", given.information, INFORMATIONS),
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
