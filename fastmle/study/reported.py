"""The targets that a study reports, as the user gave them."""

from collections.abc import Iterable, Mapping
from typing import Any

from fastmle.models.targets import resolve
from fastmle.study.rows import Layout


def given_targets(layout: Layout) -> dict[str, Any]:
    """By label: a name, a formula, a quantile or a function."""
    family, given = layout.family, layout.options.targets
    if isinstance(given, Mapping):
        found = {str(label): each for label, each in given.items()}
    else:
        listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        found = {resolve(family, each).label: each for each in listed if not isinstance(each, str | None)}
    for rival in layout.options.estimators.values():
        if not isinstance(rival, str) and not isinstance(rival[0], str):
            found.setdefault(resolve(family, rival[0]).label, rival[0])
    return {row.label: found.get(row.label, row.label) for row in layout.rows}
