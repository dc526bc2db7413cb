"""Assembles the program that fits a family to each replicate of a source and makes the inferences asked for."""

import functools
import math
from typing import NamedTuple

import numpy as np

from fastmle.codegen.native import builtin
from fastmle.kernels.layout import DETAIL_VECTORS, TARGET_COLUMN, Method, Trait
from fastmle.models.choices import TESTS
from fastmle.models.family import JEFFREYS, Family
from fastmle.models.model import Fields, Variant
from fastmle.models.sources import Kind
from fastmle.models.targets import Target, target_fields, without_pole
from fastmle.models.workspace import Program

# Bounds on the Newton decrement. A study stops within 1e-6 of a standard error and a fit within 1e-8; each then
# takes that last step, which squares the error.
STUDY_TOLERANCE, FIT_TOLERANCE = 1e-12, 1e-16


class Solver(NamedTuple):
    method: str = "newton"
    information: str = "observed"
    tolerance: float = FIT_TOLERANCE
    start: tuple[float, ...] | None = None


class Interval(NamedTuple):
    """For a target's position; the limits are where the root of the statistic is `critical`."""

    target: int
    method: Method
    critical: float


# The positions of targets, and the values that they are held at.
Null = tuple[tuple[int, float], ...]


class Plan(NamedTuple):
    """`tests` gives three columns for each null, in the order of TESTS; the score's is filled if `score_tests`."""

    family: Family
    kind: Kind
    solver: Solver
    targets: tuple[Target, ...]
    intervals: tuple[Interval, ...] = ()
    tests: tuple[Null, ...] = ()
    score_tests: bool = False
    detail: bool = False
    constants: bool = True  # whether the detail's log-likelihood has the terms that hold no parameter

    @property
    def interval_column(self) -> int:
        return TARGET_COLUMN + 2 * len(self.targets)

    @property
    def test_column(self) -> int:
        return self.interval_column + 2 * len(self.intervals)

    @property
    def detail_column(self) -> int:
        return self.test_column + len(TESTS) * len(self.tests)

    @property
    def columns(self) -> int:
        k = len(self.family.model.coordinates)
        return self.detail_column + self.detail * (DETAIL_VECTORS + 2 * k + k * k)


def build(plan: Plan, spare_columns: int = 0, *more: Fields) -> Program:
    family, model, variant = plan.family, plan.family.model, plan.kind.variant
    profiled = bool(plan.tests) or any(each.method != Method.WALD_LINK for each in plan.intervals)
    scored = plan.score_tests or any(each.method == Method.SCORE for each in plan.intervals)
    _check(plan, scored)
    stages = [*plan.kind.stages, builtin("estimate.fit")]
    likelihood = model.likelihood(variant, family.fixed_point)
    test_fields, targets = _test_fields(plan)
    parts: list[Fields] = [
        {"starts": 1, "radius": 2.0, "tolerance": plan.solver.tolerance},
        {"climb": builtin("newton.climb"), "maximise": builtin("maximise.maximise")},
        {"solve": builtin("estimate.solve")},
        model.sampling() if plan.kind.drawn else {},
        likelihood,
        target_fields(family, targets, second_order=False, linked=profiled, prior=isinstance(family.prior, dict)),
        {"target_count": len(plan.targets)},
        *_covariance(plan, variant),
        *more,
    ]
    if "last_free" in likelihood and family.prior is None and plan.solver._replace(tolerance=FIT_TOLERANCE) == Solver():
        parts.append({"solve": builtin("direct.solve"), "solve_safely": builtin("estimate.solve")})
        parts.append({"height_wanted": int(plan.detail or profiled)})
    if plan.solver.start is not None:
        parts.append({"given_start": 1, "points": np.array(plan.solver.start)})
    if family.prior == JEFFREYS:
        parts.append(model.jeffreys(variant) or {**model.information(), "prior": builtin("jeffreys.add_prior")})
    if any(each.index < 0 for each in plan.targets):
        parts.append({"report_derived": builtin("estimate.report_derived")})
    if plan.detail:
        stages.append(builtin("estimate.detail"))
        parts += [model.constant(variant) if plan.constants else {}, {"detail_column": plan.detail_column}]
    if profiled:
        stages.append(builtin("restriction.remember"))
        parts.append({"restrict": builtin("restriction.restrict")})
    if scored and not variant.censored:
        parts += [model.information(), {"score_information": model.information()["information"]}]
    if plan.intervals:
        stages.append(builtin("intervals.intervals"))
        parts.append(_interval_fields(plan) | ({"march": builtin("march.march")} if profiled else {}))
    if plan.tests:
        stages.append(builtin("hypotheses.tests"))
        parts.append(test_fields | {"score_wanted": int(scored)})
    return Program(family, variant, stages, plan.columns + spare_columns, *parts)


cached = functools.lru_cache(64)(build)


def _check(plan: Plan, scored: bool) -> None:
    family, solver = plan.family, plan.solver
    if plan.kind.censored and (
        solver.method == "scoring" or solver.information == "expected" or family.prior == JEFFREYS
    ):
        raise ValueError(
            "the expected information of censored data depends on the censoring law, which a fit does not know; "
            'use method="newton" and information="observed", and no Jeffreys prior'
        )
    if family.prior is not None and (solver.information != "observed" or scored):
        raise ValueError(
            "with a prior, inference rests on the posterior's curvature: the expected and sandwich information and "
            'the score methods have no meaning; use "wald" or "lr" with information="observed"'
        )
    if solver.information == "sandwich" and family.has(Trait.KINKED):
        raise ValueError(f"the likelihood of {family.name} has corners, so it has no Hessian to make a sandwich from")


def require_likelihood_trusted(information: str, method: str) -> None:
    if information == "sandwich" and method in ("score", "lr"):
        raise ValueError(
            f'the {method} method assumes that the model is true, and information="sandwich" that it may not be; '
            'use "wald" with the sandwich, or information="observed"'
        )


def _covariance(plan: Plan, variant: Variant) -> list[Fields]:
    family, model, solver = plan.family, plan.family.model, plan.solver
    fields: Fields = {"at_boundary": builtin("estimate.boundary_covariance")}
    expected = solver.information == "expected" or (family.has(Trait.KINKED) and not variant.censored)
    if expected or solver.method == "scoring":
        fields["curvature"] = builtin(f"estimate.{'expected' if expected else 'observed'}_covariance")
    if solver.method == "scoring":
        fields["scoring"] = model.information()["information"]
    if solver.information == "sandwich":
        fields |= {
            "bread": builtin("estimate.observed_covariance"),
            "curvature": builtin("estimate.sandwich_covariance"),
        }
        fields |= model.outer_product(variant)
    needed = expected or solver.method == "scoring" or (family.has(Trait.EDGE_IS_LAW) and not variant.censored)
    return [model.information() if needed else {}, fields]


def _interval_fields(plan: Plan) -> Fields:
    return {
        "intervals": np.array([each[:2] for each in plan.intervals], np.int64),
        "criticals": np.array([each.critical for each in plan.intervals]),
        "interval_count": len(plan.intervals),
        "interval_column": plan.interval_column,
    }


def _test_fields(plan: Plan) -> tuple[Fields, list[Target]]:
    """Also the plan's targets, followed by any that only serve to hold a null."""
    targets, counts = list(plan.targets), [len(null) for null in plan.tests]
    entries: list[tuple[int, float]] = []
    for null in plan.tests:
        entries += null
        for position, value in null:
            cleared = without_pole(plan.family, targets[position], value)
            entries.append((position, value) if cleared is None else (len(targets), 0.0))
            targets += [] if cleared is None else [cleared]
    fields = {
        "tests": np.array([np.cumsum(counts) - counts, counts], np.int64).T.copy(),
        "test_count": len(counts),
        "test_column": plan.test_column,
        "null_targets": np.array([position for position, _ in entries], np.int64),
        "nulls": np.array([value for _, value in entries], float),
    }
    return fields, targets


def lr_critical(target: Target, confidence_level: float, z: float) -> float:
    return z if target.degrees == 1 else math.sqrt(-2 * math.log1p(-confidence_level))
