"""Interval methods and null hypotheses, as both a fit and a study read them."""

import functools
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmle.kernels.layout import Method, Status
from fastmle.models import arguments, asymptotics, choices, plans, probes
from fastmle.models.bootstrap import Bootstrap
from fastmle.models.family import Family
from fastmle.models.model import element_labels
from fastmle.models.targets import Target, resolve_all


class FitWarning(UserWarning):
    """Some fits are not `OK`, or a result that was asked for is not defined."""


def interval_method(given: Any) -> str | Bootstrap:
    if isinstance(given, Bootstrap):
        return given
    return Bootstrap() if arguments.choice("interval method", given, choices.INTERVALS) == "bootstrap" else given


def default_method(target: Target) -> str:
    return "lr" if target.irregular else "wald"


def is_defined(method: str | Bootstrap, targets: list[Target], information: str) -> bool:
    """Whether the method applies to these targets. If not, it warns; a senseless request raises."""
    plans.require_likelihood_trusted(information, method if isinstance(method, str) else "bootstrap")
    irregular = [each.label for each in targets if each.irregular]
    if irregular and method in ("wald", "wald_link", "score"):
        message = f'{irregular[0]} is irregular, since it bounds the support: its {method} results are NaN. Use "lr"'
        warnings.warn(message, FitWarning, stacklevel=4)
        return False
    return True


def kernel_interval(position: int, target: Target, method: str, confidence_level: float) -> plans.Interval:
    z = arguments.normal_critical(confidence_level)
    critical = plans.lr_critical(target, confidence_level, z) if method == "lr" else z
    return plans.Interval(position, Method[method.upper()], critical)


def read_null(family: Family, null: Any, point: np.ndarray) -> tuple[list[Target], list[float]]:
    """The targets and their values. The restrictions must be independent near `point`, which is NaN where unknown."""
    if not isinstance(null, Mapping) or not null:
        raise TypeError(f'a null must map targets to values, such as {{"shape": 1}}, not {null!r}')
    targets, values = [], []
    for given, value in null.items():
        found, numbers = resolve_all(family, [given]), arguments.real_array(f"the null value of {given}", value)
        if isinstance(given, str) and given in family.parameters and numbers.size > 1:
            found, numbers = _whole_array(family, given, numbers)
        if numbers.size not in (1, len(found)):
            raise ValueError(f"the null gives {numbers.size} values for {given}, which has {len(found)}")
        targets += found
        values += np.broadcast_to(numbers.ravel(), len(found)).astype(float).tolist()
    for target, value in zip(targets, values, strict=True):
        if not target.low < value < target.high:
            raise ValueError(
                f"the null value of {target.label} must lie inside ({target.low:g}, {target.high:g}), "
                f"not at {value:g}; on an edge, the chi-squared law does not hold"
            )
    if len(targets) > 1 and (mixed := [each.label for each in targets if each.irregular and each.degrees == 1]):
        raise ValueError(
            f"{mixed[0]} mixes a bound of the support with other parameters, so the degrees of freedom of a joint null "
            "are unclear; restrict the bound itself"
        )
    if len(targets) > 1 and not _independent(family, targets, point):
        raise ValueError("the null's restrictions are not independent, so its degrees of freedom are unclear; drop one")
    return targets, values


def _whole_array(family: Family, name: str, value: np.ndarray) -> tuple[list[Target], np.ndarray]:
    """The elements that a parameter's value pins down, less those that the others determine."""
    model, checked = family.model, family.checked(name, value)
    model.to_coordinates({name: checked})
    elements = dict(zip(element_labels(name, checked.shape), checked.ravel(), strict=True))
    labels = [label for label in family.labels if label in elements and label not in model.dependent]
    return resolve_all(family, labels), np.array([elements[label] for label in labels])


def _independent(family: Family, targets: list[Target], point: np.ndarray) -> bool:
    if len(targets) > len(family.free) or len(set(targets)) < len(targets):
        return False
    if all(each.index >= 0 for each in targets):
        return True
    # Dependence holds everywhere, so any point will do; but a special one, such as a mean of 0, can feign it.
    ranks = [_rank(family, targets, each) for each in (point, _generic_point(family))]
    return max((each for each in ranks if each is not None), default=len(targets)) == len(targets)


def _generic_point(family: Family) -> np.ndarray:
    point = family.fixed_point.copy()
    for j in family.free:
        link, share = family.model.coordinates[j].link, 0.55 + 0.3 * math.sin(j + 1) ** 2
        low = link.low if math.isfinite(link.low) else min(link.high - 2, 0)
        point[j] = low + share * (link.high - low if math.isfinite(link.high) else 2)
    return point


def _rank(family: Family, targets: list[Target], point: np.ndarray) -> int | None:
    """None where the point is unknown, or a gradient overflows or vanishes, which proves nothing."""
    if np.isnan(point).any():
        return None
    gradients = probes.targets_at(family, targets, point[None], np.ones((1, len(point)))).gradient[0]
    if not (np.isfinite(gradients).all() and gradients.any(axis=1).all()):
        return None
    for axis in (0, 1):
        gradients = gradients / (np.abs(gradients).max(axis=axis, keepdims=True) + 1e-300)
    return int(np.linalg.matrix_rank(gradients, 1e-9))


@functools.cache
def chi_squared_critical(degrees: int, confidence_level: float) -> float:
    from scipy import special

    return float(special.chdtri(degrees, 1 - confidence_level))


def corrected(
    family: Family, targets: list[Target], estimates: np.ndarray, status: np.ndarray, points: np.ndarray, n: Any
) -> np.ndarray:
    """Estimates (replicate, target) less their first-order bias. On a boundary there is none to subtract."""
    result, ok = estimates.copy(), status == Status.OK
    if ok.any():
        result[ok] -= asymptotics.bias(family, targets, points[ok]) / np.broadcast_to(n, ok.shape)[ok, None]
    return result
