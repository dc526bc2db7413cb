"""What tables and plots both say of a record."""

import math
from collections.abc import Collection

from fastmle.models.family import describe_values
from fastmle.study.summary import Record


def true_values(record: Record) -> dict[str, float]:
    """The parameters of a record's truth."""
    pairs = ((name, value) for name, value in record.items() if name.startswith("true_"))
    return {name.removeprefix("true_"): value for name, value in pairs if not math.isnan(value)}


def describe_truth(name: str, record: Record, omitted: Collection[str] = ()) -> str:
    """As in gamma(shape=2, rate=1)."""
    values = {each: value for each, value in true_values(record).items() if each not in omitted}
    return f"{name}({describe_values(values)})" if values else name


def coverage_differs(record: Record) -> bool:
    return not math.isnan(record["coverage_all"]) and record["coverage_all"] != record["coverage"]
