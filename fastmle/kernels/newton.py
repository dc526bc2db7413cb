"""The one optimiser: Newton's method in a trust region, from one start, with each lane frozen when it ends.

`OK` needs a small gain, a small step and a definite Hessian. A step that stays large while the gain
vanishes is a ray to an edge of the parameter space.
"""

from fastmle.kernels.jit import Block, Mask, Number, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, maximum, minimum, where
from fastmle.kernels.layout import Status, Trait
from fastmle.kernels.linalg import copy_where, factorise, fill, solve
from fastmle.kernels.links import NEAREST, inside, move
from fastmle.kernels.maths import EPSILON, INF, NAN, finite
from fastmle.kernels.memory import call, number

OK, BOUNDARY, NO_MLE, NOT_CONVERGED = (float(status) for status in Status)
EDGE_IS_LAW, BOUNDS_SUPPORT, KINKED, EVEN_AT_EDGE = (int(trait) for trait in Trait)

_PASSES = 400
_LARGE_STEP = 1e-2
_RAY_GAIN = 1e-12  # per observation
_RAY_PASSES = 3.0
_ESCAPE = 15.0  # a likelihood still rising after a parameter has changed by e^15 is unbounded
_SPIKE = 1e11  # curvature per observation at which a likelihood with poles is taken to be climbing one
_KINK_RADIUS, _SMALLEST_RADIUS = 1e-10, 1e-13


@inline
def is_free(b: Block, j: int) -> bool:
    return b.fixed[j] != b.fixed[j]


@inline
def is_small(b: Block, gain: Number, length: Number) -> Mask:
    return (gain <= b.tolerance) & (length * length <= 1e4 * b.tolerance)


@inline
def is_resolved(b: Block, value: Number, slope: Number, curvature: Number) -> Mask:
    """Whether the floats beside a parameter's value are close enough to show a maximum."""
    rounding = EPSILON * value / slope
    return curvature * rounding * rounding < 1e-2 * b.total[0]


@inline
def evaluate_objective(b: Block) -> Mask:
    """The log-posterior at theta and its derivatives. Says whether they are finite."""
    call(b.evaluate, b, 0)
    b.blur[0] = 0.0
    if b.prior:
        call(b.prior, b, 0)
    if b.restriction_count:
        call(b.restrict, b, 0)
    size = fabs(b.loglik[0])
    for j in range(b.k):
        if is_free(b, j):
            size += fabs(b.gradient[j]) + fabs(b.hessian[j * b.k + j])
    return size < INF


@inline
def _accept(b: Block, accepted: Mask) -> None:
    k = b.k
    if b.scoring:
        call(b.scoring, b, 1)
    b.height[0] = where(accepted, b.loglik[0], b.height[0])
    for i in range(k):
        b.point[i] = where(accepted, b.theta[i], b.point[i])
        b.slope[i] = where(accepted, b.unit[i], b.slope[i])
        b.ascent[i] = where(accepted, b.gradient[i], b.ascent[i])
        b.travel[i] += where(accepted, b.step[i], 0.0)
        for at in range(i * k, i * k + i + 1):
            b.observed[at] = where(accepted, b.fisher[at] if b.scoring else -b.hessian[at], b.observed[at])


@inline
def _choose_free(b: Block, at_kink: Mask) -> None:
    """A parameter is held if it is known, is pressed against a bound, or sits on a corner or a flat."""
    # On an edge a parameter may be unidentified, as the size is when counts are all zero; its slope is then noise.
    degenerate = (b.total[0] < 0.0) | (b.restriction_count != 0)
    for j in range(b.k):
        degenerate |= (b.slope[j] < 1e3 * NEAREST) & is_free(b, j)
    for j in range(b.k):
        if not is_free(b, j):
            b.free[j] = 0.0
            continue
        point, ascent = b.point[j], b.ascent[j]
        held = ((point <= b.floor[j]) & (ascent < 0.0)) | ((point >= b.ceiling[j]) & (ascent > 0.0))
        if any_lane(degenerate):
            flat = fabs(ascent) + fabs(b.observed[j * b.k + j]) < 1e-14 * b.total[0]
            held |= degenerate & flat & (b.slope[j] > 1e3 * NEAREST)
        if b.traits[j] & KINKED:
            held |= at_kink | ((fabs(ascent) < 1e-10 * b.total[0]) & (b.observed[j * b.k + j] == 0.0))
        b.free[j] = where(held, 0.0, 1.0)


@kernel
def _find_step(b: Block, damping: Number) -> tuple[Mask, Number, Number]:
    """Whether the damped Hessian is definite, twice the gain that its step predicts, and the step's length."""
    definite = factorise(b, b.observed, damping)
    solve(b, b.ascent, b.step)
    gain = length = forgone = number(b, 0.0)
    for j in range(b.k):
        step = b.step[j]
        # A step lost in the parameter's rounding cannot be taken, and must not hold up convergence.
        lost = (fabs(step * b.slope[j]) <= EPSILON * fabs(b.point[j])) & (fabs(step) < _LARGE_STEP)
        lost |= fabs(step) < 1e-14 * minimum(1.0, b.factor[j * b.k + j] * b.total[0])
        b.step[j] = where(lost, 0.0, step)
        share = where(step == 0.0, 0.0, step * b.ascent[j])
        gain, forgone = gain + where(lost, 0.0, share), forgone + where(lost, share, 0.0)
        length = maximum(length, fabs(b.step[j]))
    # Such a step blurs the others at second order, so a start that is within the blur is left alone.
    blurred = (fabs(gain) * b.total[0] < 4.0 * forgone * forgone) & (length < 1e-4)
    if any_lane(blurred):
        for j in range(b.k):
            b.step[j] = where(blurred, 0.0, b.step[j])
        return definite, where(blurred, 0.0, fabs(gain)), where(blurred, 0.0, length)
    return definite, fabs(gain), length


@kernel
def _damp(b: Block, needed: Mask, radius: Number) -> tuple[Number, Number]:
    """Levenberg's step: the least damping, within a factor of 2, that is definite and stays in the region."""
    steepest = number(b, 1e-300)
    for j in range(b.k):
        steepest = maximum(where(b.free[j] > 0.0, fabs(b.ascent[j]), 0.0), steepest)
    damping = where(needed, steepest / (16.0 * where(radius < INF, radius, 1e6)), 0.0)
    gain = length = damping
    for attempt in range(200):
        definite, gain, length = _find_step(b, damping)
        needed &= ~(definite & (length <= radius))
        if not any_lane(needed):
            break
        damping = where(needed, damping * (2.0 if attempt < 12 else 4.0 if attempt < 40 else 1e3), damping)
    return gain, length


@inline
def _propose(b: Block, running: Mask, stretch: Number) -> Mask:
    """Sets theta to point + step. Says where that leaves the domain, and stays put there."""
    outside = stretch < 0.0
    for j in range(b.k):
        b.theta[j] = b.point[j]
        if is_free(b, j):
            b.step[j] *= stretch
            moved = move(b.point[j], b.step[j], b.slope[j], b.low[j], b.high[j])
            moved = minimum(b.ceiling[j], maximum(b.floor[j], moved))
            moving = running & (b.step[j] != 0.0)
            stuck = (moved == b.point[j]) & (fabs(b.step[j]) > 0.1) & (moved > b.floor[j]) & (moved < b.ceiling[j])
            left = moving & (~inside(moved, b.low[j], b.high[j]) | stuck)
            b.theta[j] = where(moving & ~left, moved, b.point[j])
            outside |= left
    return outside


@inline
def _finish(b: Block, converged: Mask, gain: Number) -> None:
    """Takes the last step, which is small enough to be linear, and checks that the floats resolve the maximum."""
    resolved, on_edge = converged, gain < 0.0
    for j in range(b.k):
        if is_free(b, j):
            point, slope = b.point[j], b.slope[j]
            resolved &= (b.free[j] == 0.0) | is_resolved(b, point, slope, b.observed[j * b.k + j])
            point = minimum(b.ceiling[j], maximum(b.floor[j], point + slope * b.step[j]))
            b.point[j] = where(converged, point, b.point[j])
            if b.traits[j] & EDGE_IS_LAW:
                heading = where(point <= b.floor[j], -1.0, where(point >= b.ceiling[j], 1.0, 0.0))
                b.heading[j] = where(converged, heading, b.heading[j])
                on_edge |= heading != 0.0
    b.height[0] += where(converged, 0.5 * gain, 0.0)
    b.status[0] = where(resolved, where(on_edge, BOUNDARY, OK), b.status[0])
    if any_lane(converged & ~resolved):
        _give_up(b, converged & ~resolved, gain)


@kernel
def _end_ray(b: Block, ended: Mask, at_edge: Mask) -> None:
    """The likelihood has a finite limit along the step: names the parameters that run off, and the status."""
    length = number(b, 0.0)
    for j in range(b.k):
        length = maximum(length, fabs(b.step[j]))
    running_off = lawful = length < 0.0
    unknowns = 0
    for j in range(b.k):
        if is_free(b, j):
            unknowns += 1
            sign = where(b.step[j] > 0.0, 1.0, -1.0)
            moving = (fabs(b.step[j]) > 0.02 * length) & (at_edge | (sign * b.travel[j] > 0.5))
            flat = fabs(b.observed[j * b.k + j]) < 1e-10
            b.heading[j] = where(ended, where(moving, sign, where(flat, NAN, 0.0)), b.heading[j])
            running_off |= moving
            if b.traits[j] & EDGE_IS_LAW:
                lawful |= moving
    # With every value censored, one parameter has a limit, but several have no unique one.
    lawful = where(b.events[0] > 0.0, lawful, unknowns == 1)
    b.status[0] = where(ended & running_off, where(lawful, BOUNDARY, NO_MLE), b.status[0])


@kernel
def _on_spike(b: Block, height: float) -> Mask:
    spike = b.total[0] < 0.0
    for j in range(b.k):
        if is_free(b, j):
            spike |= fabs(b.observed[j * b.k + j]) > height * b.total[0]
    return spike


@kernel
def _bound_for_pole(b: Block, passes: int, gain: Number) -> Mask:
    """The way to a pole is an ever narrower ridge, which is not worth following to its end."""
    bound = _on_spike(b, _SPIKE if passes < 80 else 1e6) & (passes > 20) & (not b.restriction_count)
    unknowns = 0
    for j in range(b.k):
        unknowns += is_free(b, j)
    # A lone parameter has no ridge to follow, and may peak however near the edge.
    for j in range(b.k if unknowns > 1 else 0):
        # Beyond this narrowed domain the likelihood is unbounded, and within about 1 / n of it, convex.
        if is_free(b, j) and (b.low[j] > b.edge_low[j] or b.high[j] < b.edge_high[j]):
            nearing = (b.step[j] < 0.0) if b.low[j] > b.edge_low[j] else (b.step[j] > 0.0)
            # A profile needs the supremum there, and not just the verdict.
            gap = b.slope[j] * b.total[0]
            bound |= nearing & (((gap < 1e-4) & (gain < 1e-3)) if b.restriction_count else gap < 0.05)
    return bound


@kernel
def _give_up(b: Block, stopped: Mask, gain: Number) -> None:
    escaped = stopped & ~stopped
    if b.unbounded:
        escaped = _bound_for_pole(b, 0, gain) | (_on_spike(b, 1e4) & (not b.restriction_count))
    for j in range(b.k if not b.restriction_count else 0):
        if is_free(b, j) and (b.low[j] > -INF or b.high[j] < INF):
            escaped |= (fabs(b.travel[j]) > _ESCAPE) | ((b.step[j] != 0.0) & (fabs(b.slope[j]) < 1e3 * NEAREST))
    b.status[0] = where(stopped & escaped, NO_MLE, b.status[0])


@kernel
def _rejoins_best(b: Block, gain: Number, length: Number) -> Mask:
    """Whether Newton's step foretells both the place and the height of the best climb so far, or its ray and limit."""
    rest = b.best_height[0] - b.height[0]
    same_peak = (b.best_status[0] == OK) & (length < 0.3) & (fabs(rest - 0.5 * gain) < 0.1 * gain)
    same_ray = (
        (b.best_status[0] == BOUNDARY) & (gain < 0.1) & (fabs(length - 1.0) < 0.2) & (fabs(rest - gain) < 0.2 * gain)
    )
    for j in range(b.k):
        if is_free(b, j):
            same_peak &= fabs((b.best_point[j] - b.point[j]) / b.slope[j] - b.step[j]) < 0.3 * length
            same_ray &= b.best_point[2 * b.k + j] == where(b.step[j] > 0.5, 1.0, where(b.step[j] < -0.5, -1.0, 0.0))
    return same_peak | same_ray


@kernel
def climb(b: Block, again: int) -> None:
    """From theta, where `active`. Leaves status, point, height, slope, observed, free, heading and factor.

    With `again`, a lane that is only repeating the best climb stops early, as `NOT_CONVERGED`.
    """
    k, zero = b.k, number(b, 0.0)
    kinked = False
    for j in range(k):
        kinked |= is_free(b, j) and b.traits[j] & KINKED != 0
        b.point[j] = b.anchor[j] = b.theta[j]
    fill(b.step, zero, k)
    fill(b.travel, zero, k)
    fill(b.heading, zero, k)
    b.status[0], b.height[0] = NOT_CONVERGED, -INF
    running = b.active[0] > 0.0
    outside = at_kink = trusted = zero > 0.0
    radius, stretch = zero + b.radius, zero + 1.0
    gain = zero + INF
    length = ray_passes = steady_passes = since_kink = zero

    for passes in range(_PASSES):
        accepted = running & evaluate_objective(b) & ~outside
        if passes == 0:
            running = accepted
        else:
            b.iterations[0] += where(running, 1.0, 0.0)
            noise = 4e-15 * (fabs(b.height[0]) + b.total[0]) + b.blur[0]
            accepted &= trusted | (b.loglik[0] - b.height[0] >= 1e-4 * gain - noise)
            taken = length * stretch
            # Round a corner, steps that gain only noise would hop from side to side for ever.
            fruitful = accepted & ((b.loglik[0] - b.height[0] > noise) | at_kink | (not kinked))
            radius = where(fruitful, maximum(radius, 2.0 * taken), 0.25 * taken)
            # Far out on an exponential wall Newton gains one e-fold a pass, so lengthen its steps.
            stretch = where(accepted & (gain > 1e3 * b.total[0]), 2.0 * stretch, 1.0)
            since_kink += where(accepted, taken, 0.0)
        _accept(b, accepted)
        if kinked:
            cornered = running & ~at_kink & ((radius < _KINK_RADIUS) | (length == 0.0)) & (passes > 0)
            at_kink |= cornered
            radius, since_kink = where(cornered, 1.0, radius), where(cornered, 0.0, since_kink)

        last_gain, last_length = gain, length
        _choose_free(b, at_kink)
        definite, gain, length = _find_step(b, zero)
        at_noise = accepted & (gain < 1e-8) & (length < _LARGE_STEP) & (gain >= 0.99 * last_gain)
        converged = running & definite & (is_small(b, gain, length) | at_noise)
        if kinked:
            # The other parameters have moved, so the corner may no longer be the best one.
            released = converged & at_kink & (since_kink > 1e-6)
            converged, at_kink = converged & ~released, at_kink & ~released
            radius = where(released, 1e-3, radius)
        if any_lane(converged):
            _finish(b, converged, gain)
            running &= ~converged
        if not any_lane(running):
            return

        damped = running & ~(definite & (length <= radius))
        if any_lane(damped):
            gain, length = _damp(b, damped, radius)
        close = accepted & ~damped & (gain < 3e-3) & (gain < 0.5 * last_gain)
        # Steps that only halve are nearing an inflection, as a skew-normal's is at shape 0, so step over it.
        halving = close & (gain < 1e-4) & (length > 0.4 * last_length) & (length < 0.7 * last_length) & (not b.scoring)
        stretch = where(halving & (stretch == 1.0) & (length < 0.2), 4.0, stretch)
        # So near a maximum the quadratic model is better than the log-likelihood's own rounding.
        trusted = ~damped & (gain < 1e-4) & (length < 1e-3) & (stretch == 1.0) & (at_kink | (not kinked))
        copy_where(accepted & (gain > 1e-4), b.point, b.anchor, k)
        vanishing = gain < _RAY_GAIN * b.total[0]
        on_ray = vanishing & (gain <= last_gain) & (length > _LARGE_STEP) & (length > 0.5 * last_length)
        ray_passes = where(accepted, where(on_ray, ray_passes + 1.0, 0.0), ray_passes)
        # A density written in textbook form drowns in rounding on the way to a limit. By then the ray is plain.
        drowned = running & (steady_passes >= _RAY_PASSES) & (~accepted | ~definite | (gain > last_gain))
        steady = close & (length > 0.8) & (gain > 0.25 * last_gain)
        steady_passes = where(steady, steady_passes + 1.0, where(length < _LARGE_STEP, 0.0, steady_passes))
        copy_where(steady, b.step, b.ray_step, k)
        if again and not kinked:
            running &= ~(accepted & ~damped & _rejoins_best(b, gain, length))
        outside = _propose(b, running, stretch)
        at_edge = outside & (length * stretch <= 2.0)
        ended = running & ((ray_passes >= _RAY_PASSES) | (at_edge & vanishing) | drowned)
        stopped = at_edge | ~(radius > _SMALLEST_RADIUS) | ~finite(gain) | (passes == _PASSES - 1)
        if b.unbounded:
            stopped |= _bound_for_pole(b, passes, gain)
        stopped &= running & ~ended
        if any_lane(ended):
            copy_where(drowned, b.ray_step, b.step, k)
            _end_ray(b, ended, at_edge)
        if any_lane(stopped):
            _give_up(b, stopped, gain)
        running &= ~(ended | stopped)
        if not any_lane(running) or b.cancelled[0]:
            break
    factorise(b, b.observed, zero)
