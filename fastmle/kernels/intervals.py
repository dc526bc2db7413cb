"""The stage that finds each block's intervals."""

from fastmle.kernels.jit import Block, Mask, Number, kernel
from fastmle.kernels.lanes import any_lane, fabs, maximum, minimum, sqrt, where
from fastmle.kernels.layout import TARGET_COLUMN, Method
from fastmle.kernels.linalg import copy, dot, factorise, solve
from fastmle.kernels.links import inside, move
from fastmle.kernels.maths import INF, NAN
from fastmle.kernels.memory import call, number, offset
from fastmle.kernels.newton import BOUNDS_SUPPORT, KINKED, OK, evaluate_objective, is_free
from fastmle.kernels.pipeline import get, put
from fastmle.kernels.restriction import convert, measure


@kernel
def _quadratic_form(b: Block, left: Number, right: Number) -> Number:
    """left' hessian right, over the free parameters."""
    total = number(b, 0.0)
    for i in range(b.k):
        for j in range(i + 1):
            if is_free(b, i) and is_free(b, j):
                pair = left[i] * right[j] + left[j] * right[i] if i > j else left[i] * right[i]
                total += b.hessian[i * b.k + j] * pair
    return total


@kernel
def _shift_theta(b: Block, running: Mask) -> Mask:
    """Takes `step`, and says where that was moderate and stayed in the parameter space."""
    for j in range(b.k):
        if is_free(b, j):
            moved = move(b.theta[j], b.step[j], b.unit[j], b.low[j], b.high[j])
            running &= inside(moved, b.low[j], b.high[j]) & (moved >= b.floor[j]) & (moved <= b.ceiling[j])
            running &= fabs(b.step[j]) < 3.0 if b.radius < INF else running
            b.theta[j] = where(running, moved, b.theta[j])
    return running


@kernel
def _bordered_newton(b: Block, target: int, sign: float, z: float, running: Mask) -> Number:
    """A likelihood-ratio limit on the link scale, by Venzon and Moolgavkar's (1988) iteration. NaN if it strays."""
    k, a, u, v = b.k, b.target_gradient, b.step, b.direction
    copy(b.estimate_point, b.theta, k)
    copy(b.estimate_slope, b.unit, k)
    measure(b, target, 0)
    origin = b.value[0]
    for j in range(k):
        b.free[j] = 1.0 if is_free(b, j) else 0.0
        a[j] = a[j] if is_free(b, j) else number(b, 0.0)
    for j in range(k):
        v[j] = dot(b, offset(b.covariance, j * k), a, k)
    variance = dot(b, a, v, k)
    multiplier = sign * z / sqrt(variance)
    for j in range(k):
        u[j] = multiplier * v[j]
    limit, last_size = number(b, NAN), number(b, 4.0 * z * z)
    for _ in range(8):
        running = _shift_theta(b, running)
        if not any_lane(running):
            break
        running &= evaluate_objective(b)
        measure(b, target, 1)
        # The Lagrangian need only be concave along the constraint, so stiffen it across.
        for i in range(k):
            a[i] = a[i] if is_free(b, i) else number(b, 0.0)
            for j in range(i + 1):
                at = i * k + j
                b.observed[at] = a[i] * a[j] / variance - b.hessian[at] - multiplier * b.target_hessian[at]
        running &= factorise(b, b.observed, number(b, 0.0))
        for j in range(k):
            b.gradient[j] = b.gradient[j] + multiplier * a[j] if is_free(b, j) else number(b, 0.0)
        solve(b, b.gradient, u)
        solve(b, a, v)
        # Along u + t v the quadratic model meets the cut-off where alpha t^2 + beta t + gamma = 0.
        gu, gv, au, av = dot(b, b.gradient, u, k), dot(b, b.gradient, v, k), dot(b, a, u, k), dot(b, a, v, k)
        alpha, beta = 0.5 * _quadratic_form(b, v, v), gv - multiplier * av + _quadratic_form(b, u, v)
        gamma = b.loglik[0] - b.estimate_height[0] + 0.5 * z * z + gu - multiplier * au + 0.5 * _quadratic_form(b, u, u)
        t = 2.0 * gamma / (sign * sqrt(beta * beta - 4.0 * alpha * gamma) - beta)
        for j in range(k):
            u[j] += t * v[j]
        advance, size = au + t * av, gu + t * (2.0 * gv + t * av)
        multiplier += t - advance / variance
        running &= (size < last_size) & (sign * multiplier > 0.0)
        found = running & (size * size < b.tolerance)
        limit = where(found & (sign * (b.value[0] - origin) > 0.0), b.value[0] + advance, limit)
        running, last_size = running & ~found, size
    return limit


@kernel
def _wald_link(b: Block, target: int, estimate: Number, shift: Number) -> Number:
    """At an edge, the limit of these intervals is the whole domain."""
    low, high = b.edge_low[b.k + target], b.edge_high[b.k + target]
    whole = where(shift == shift, where(1.0 / shift > 0.0, high, low), NAN)
    whole = where(fabs(shift) == INF, where(shift > 0.0, high, low), whole)
    if low > -INF or high < INF:
        shift = shift / (estimate - low) + shift / (high - estimate)
    limit = move(estimate, shift, number(b, 1.0), low, high)
    return where((estimate > low) & (estimate < high) & (limit == limit), limit, whole)


@kernel
def intervals(b: Block, _: int) -> None:
    smooth = True
    for j in range(b.k):
        smooth &= not (is_free(b, j) and b.traits[j] & (BOUNDS_SUPPORT | KINKED))
    for index in range(b.interval_count):
        target, method, z = b.intervals[2 * index], b.intervals[2 * index + 1], b.criticals[index]
        estimate, error = get(b, TARGET_COLUMN + 2 * target), get(b, TARGET_COLUMN + 2 * target + 1)
        for side in range(2):
            sign, limit = 2.0 * side - 1.0, number(b, NAN)
            edge = b.edge_high[b.k + target] if side else b.edge_low[b.k + target]
            if method == Method.WALD_LINK:
                limit = _wald_link(b, target, estimate, sign * z * error)
            else:
                if method == Method.LR and smooth:
                    limit = convert(b, target, _bordered_newton(b, target, sign, z, b.estimate_status[0] == OK), False)
                limit = where(estimate == edge, edge, limit)
                missing = (estimate == estimate) & (limit != limit)
                if any_lane(missing):
                    b.active[0] = where(missing, 1.0, 0.0)
                    call(b.march, b, 2 * index + side)
                    limit = where(missing, where(fabs(b.limit[0]) == INF, edge, b.limit[0]), limit)
                limit = maximum(estimate, limit) if side else minimum(estimate, limit)
            put(b, b.interval_column + 2 * index + side, where(estimate == estimate, limit, NAN))
