"""What a model computes at given parameter values, in local coordinates and over the free ones.

`points` has a row of coordinates for each case, and results lead with the same axis.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmle.codegen.differentiate import derivatives, local_slope
from fastmle.codegen.evaluate import Evaluator
from fastmle.codegen.graph import ONE, symbol
from fastmle.codegen.native import builtin
from fastmle.kernels.layout import Trait
from fastmle.models.domains import Domain
from fastmle.models.family import Family
from fastmle.models.model import Variant
from fastmle.models.sources import Kind, Samples
from fastmle.models.targets import Target, target_fields
from fastmle.models.workspace import Program, padded
from fastmle.theory.expansions import Moments

_LOAD = builtin("transfer.load_points")


class Local(NamedTuple):
    """A function's value and derivatives."""

    value: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray


def _run(program: Program, n: int, points: np.ndarray, samples: Samples | None = None) -> np.ndarray:
    count = len(points)
    workspace = program.acquire(n)
    out, columns = np.empty((program.columns, padded(count))), np.empty((points.shape[1], padded(count)))
    columns[:, :count], columns[:, count:] = points.T, points[-1:].T
    workspace["points"] = columns
    if samples is not None:
        samples.feed(workspace, 0, count)
    workspace.run(count, out)
    program.release(workspace)
    return out[:, :count].T


def _free_block(family: Family, flat: np.ndarray, rank: int) -> np.ndarray:
    k = len(family.fixed_point)
    block = flat.reshape(flat.shape[:-1] + (k,) * rank)
    for axis in range(-rank, 0) if len(family.free) < k else ():
        block = block.take(family.free, axis)
    return block


@functools.lru_cache(64)
def _derivative_program(family: Family, kind: Kind) -> Program:
    k, model, stages = len(family.fixed_point), family.model, [*kind.stages, _LOAD, builtin("probes.derivatives")]
    parts = model.likelihood(kind.variant, family.fixed_point), model.constant(kind.variant)
    return Program(family, kind.variant, stages, 2 * k + k * k + 1, *parts)


def log_likelihood(family: Family, samples: Samples, point: np.ndarray) -> tuple[np.ndarray, Local]:
    """The slopes, and each sample's log-likelihood at one point."""
    k, points = len(point), np.broadcast_to(point, (len(samples.values), len(point)))
    out = _run(_derivative_program(family, samples.kind), samples.n, points, samples)
    gradient, hessian = _free_block(family, out[:, k : 2 * k], 1), _free_block(family, out[:, 2 * k : -1], 2)
    return out[:1, :k], Local(out[:, -1], gradient, hessian)


def outer_product(family: Family, samples: Samples, point: np.ndarray) -> np.ndarray:
    """Each sample's sum of its scores' outer products, at one point."""
    k, model, variant = len(point), family.model, samples.kind.variant
    stages = [*samples.kind.stages, _LOAD, builtin("probes.outer_product")]
    program = Program(
        family, variant, stages, k * k, model.likelihood(variant, family.fixed_point), model.outer_product(variant)
    )
    return _free_block(family, _run(program, samples.n, np.tile(point, (len(samples.values), 1)), samples), 2)


@functools.lru_cache(64)
def _information_program(family: Family, split: bool) -> Program:
    k, stages = len(family.fixed_point), [_LOAD, builtin("probes.information")]
    return Program(family, Variant(split, split), stages, k + k * k, family.model.information())


def information(family: Family, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes, and the expected information per observation."""
    k, n = points.shape[1], family.model.fixed_n or 1
    out = _run(_information_program(family, family.model.split(n)), n, points)
    return out[:, :k], _free_block(family, out[:, k:], 2) / n


def regular(family: Family) -> np.ndarray:
    """Which free coordinates have a standard error."""
    return np.array([not family.model.coordinates[j].traits & Trait.BOUNDS_SUPPORT for j in family.free])


@functools.lru_cache(64)
def _moment_program(family: Family) -> Program:
    k, stages = len(family.fixed_point), [_LOAD, builtin("quadrature.report_moments")]
    return Program(family, Variant(), stages, k + k**2 + 2 * k**3, family.model.moments())


def third_moments(family: Family, points: np.ndarray) -> tuple[np.ndarray, Moments]:
    """The slopes, and the moments of one observation's score and Hessian."""
    k = points.shape[1]
    slopes, *arrays = np.split(_run(_moment_program(family), 1, points), np.cumsum([k, k**2, k**3]), axis=1)
    return slopes, Moments(*(_free_block(family, each, rank) for each, rank in zip(arrays, (2, 3, 3), strict=True)))


@functools.lru_cache(64)
def _target_program(family: Family, targets: tuple[Target, ...], second: bool) -> Program:
    k, fields = len(family.fixed_point), target_fields(family, targets, second_order=second, linked=False, prior=False)
    columns = len(targets) * (1 + k + second * k * k)
    return Program(
        family, Variant(), [_LOAD, builtin("probes.targets")], columns, fields, {"second_order": int(second)}
    )


@functools.lru_cache(64)
def _bend(link: Domain) -> Evaluator:
    value = symbol("value")
    return Evaluator(*derivatives([local_slope(value, link.low, link.high)], {value: ONE}))


def bends(family: Family, points: np.ndarray) -> np.ndarray:
    """Each coordinate's second derivative in its local one, over its first."""
    found = np.zeros(points.shape)
    for j in family.free:
        found[:, j] = _bend(family.model.coordinates[j].link)({"value": points[:, j]})[0]
    return found


def targets_at(
    family: Family, targets: Sequence[Target], points: np.ndarray, slopes: np.ndarray, second: bool = False
) -> Local:
    """Arrays by case, then target. Without `second`, the Hessians are empty."""
    count, k = points.shape
    out = np.zeros((count, len(targets), 1 + k + second * k * k))
    derived = [at for at, each in enumerate(targets) if each.index < 0]
    if derived:
        program = _target_program(family, tuple(targets[at] for at in derived), second)
        out[:, derived] = _run(program, 1, np.hstack([points, slopes])).reshape(count, len(derived), -1)
    bend = bends(family, points) if second else points
    for at, j in enumerate(each.index for each in targets):
        if j >= 0:
            out[:, at, 0], out[:, at, 1 + j] = points[:, j], slopes[:, j]
            if second:
                out[:, at, 1 + k + j * (k + 1)] = slopes[:, j] * bend[:, j]
    hessian = _free_block(family, out[..., 1 + k :], 2) if second else np.empty(0)
    return Local(out[..., 0], _free_block(family, out[..., 1 : 1 + k], 1), hessian)
