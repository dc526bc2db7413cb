"""The stage that tests each null: three columns, for the Wald, score and likelihood-ratio statistics."""

from fastmle.kernels.estimate import delta_error
from fastmle.kernels.jit import Block, Number, Pointer, kernel
from fastmle.kernels.lanes import any_lane, fabs, maximum, minimum, sqrt, where
from fastmle.kernels.layout import INFINITE_STATISTIC, TARGET_COLUMN, TARGET_IRREGULAR, TARGET_WIDTH
from fastmle.kernels.linalg import copy, copy_where, dot, factorise, fill, solve
from fastmle.kernels.maths import INF, NAN
from fastmle.kernels.memory import call, number, offset
from fastmle.kernels.newton import BOUNDARY, is_free
from fastmle.kernels.pipeline import get, put
from fastmle.kernels.restriction import (
    convert,
    deviance,
    leave_estimate,
    measure,
    natural_scale,
    parameter_of,
    score_statistic,
    stiffness,
    take_stock,
)

_ROUNDS = 16


@kernel
def _wald(b: Block, targets: Pointer, nulls: Pointer, count: int) -> Number:
    k, rows, standardised = b.k, b.hessian, b.ascent
    copy(b.estimate_point, b.theta, k)
    copy(b.estimate_slope, b.unit, k)
    fill(b.free, number(b, 0.0), k)
    fill(b.observed, number(b, 0.0), k * k)
    certain = number(b, 0.0)  # from targets whose standard error is 0 or NaN
    for i in range(count):
        target, row = targets[i], offset(rows, i * k)
        if parameter_of(b, target) >= 0:
            measure(b, target, 0)
        else:
            call(b.target, b, 2 * target)
        size = delta_error(b)
        for j in range(k):
            row[j] = b.target_gradient[j] / size if is_free(b, j) else number(b, 0.0)
        gap, error = get(b, TARGET_COLUMN + 2 * target) - nulls[i], get(b, TARGET_COLUMN + 2 * target + 1)
        usable = (error > 0.0) & (error < INF)
        certain += where(usable | (error == INF) | ((gap == 0.0) & (error == 0.0)), 0.0, fabs(gap / error))
        b.free[i], standardised[i] = where(usable, 1.0, 0.0), where(usable, gap / error, 0.0)
        for j in range(k):
            b.direction[j] = dot(b, offset(b.covariance, j * k), row, k)
        for j in range(i + 1):
            b.observed[i * k + j] = dot(b, b.direction, offset(rows, j * k), k)
    definite = factorise(b, b.observed, number(b, 0.0))
    solve(b, standardised, b.step)
    return where(definite, dot(b, standardised, b.step, count) + certain, NAN)


@kernel
def _restricted(b: Block, targets: Pointer, nulls: Pointer, count: int) -> tuple[Number, Number]:
    """The score and likelihood-ratio statistics, by the method of multipliers."""
    centre, weight, goal, unit = b.restriction_centre, b.restriction_weight, b.restriction_goal, b.restriction_unit
    derived = irregular = False
    for i in range(count):
        # The data rule out values of such a target; any other that cannot be reached has no statistic.
        irregular |= b.targets[targets[i] * TARGET_WIDTH + TARGET_IRREGULAR] != 0
        derived |= parameter_of(b, targets[i]) < 0
    leave_estimate(b, derived)
    for i in range(count):
        b.restricted_targets[i], unit[i] = targets[i], natural_scale(b, targets[i])
        goal[i] = centre[i] = convert(b, targets[i], number(b, nulls[i]), True)
        weight[i] = stiffness(b, targets[i]) / (unit[i] * unit[i])
    b.restriction_count = count
    running = b.estimate_status[0] <= BOUNDARY
    score = ratio = number(b, NAN)
    last_miss = number(b, INF)
    for attempt in range(_ROUNDS):
        b.active[0] = where(running, 1.0, 0.0)
        call(b.climb if attempt else b.maximise, b, attempt == 0)
        valid = running & take_stock(b)
        miss = owed = number(b, 0.0)
        for i in range(count):
            measure(b, targets[i], 0)
            b.ascent[i] = goal[i] - b.value[0]
            miss += fabs(b.ascent[i]) / unit[i]
            owed += weight[i] * (centre[i] - b.value[0]) * b.ascent[i]
        for i in range(count):
            growth = where(valid & (miss > 0.05 * last_miss), 30.0, 1.0)
            centre[i] = where(valid, goal[i] + (centre[i] - goal[i] + b.ascent[i]) / growth, centre[i])
            weight[i] *= growth
        # A target that will not come nearer under a far stiffer penalty cannot take the null value from here.
        stuck = valid & (miss > 0.99 * last_miss) & (attempt >= 5)
        at_rounding = (miss > 0.5 * last_miss) & (miss < 1e-3) & (attempt >= 2)
        found = valid & ((miss < 0.1 * sqrt(b.tolerance) + 1e-9) | at_rounding)
        ratio = where(found, maximum(0.0, deviance(b) + 2.0 * owed), where(stuck & irregular, INF, ratio))
        if b.score_wanted and any_lane(found):
            statistic = score_statistic(b, found)
            score = where(found & (statistic < INF), statistic, score)
        running, last_miss = running & ~(found | stuck), where(valid, miss, last_miss)
        if not any_lane(running):
            break
        copy_where(b.status[0] == BOUNDARY, b.anchor, b.theta, b.k)
    b.restriction_count = 0
    return score, ratio


@kernel
def tests(b: Block, _: int) -> None:
    for index in range(b.test_count):
        first, count = b.tests[2 * index], b.tests[2 * index + 1]
        targets, nulls = offset(b.null_targets, 2 * first), offset(b.nulls, 2 * first)
        wald = where(b.estimate_status[0] <= BOUNDARY, _wald(b, targets, nulls, count), NAN)
        score, ratio = _restricted(b, offset(targets, count), offset(nulls, count), count)
        for place, statistic in enumerate((wald, score, ratio)):
            put(b, b.test_column + 3 * index + place, minimum(INFINITE_STATISTIC, statistic))
