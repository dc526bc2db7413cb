"""Builds the tables of `theory.inversion`, which describes the format.

Each side is built as the lower half of a law, the upper one mirrored, so that a tail is summed from its own end and
keeps its digits. Vectors run along the points of a row, and meet the panels under them one at a time.
"""

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, fma, lane_numbers, maximum, minimum, polynomial, vector, where
from fastmle.kernels.layout import LANES
from fastmle.kernels.maths import NAN
from fastmle.kernels.memory import as_floats, as_integers, as_vectors, call, offset, read, write
from fastmle.kernels.panels import spacing, tolerance
from fastmle.kernels.table_layout import (
    CONSTANTS,
    CRAMPED,
    EDGES,
    FIRST_OCTAVE,
    HEIGHTS,
    INTEGRATE,
    INTERPOLATE,
    KEPT,
    LAW,
    LAW_COUNT,
    LAW_WIDTH,
    LAWS,
    LEAST_MASS,
    MASS,
    MASSES,
    MOST_MASS,
    OCTAVES,
    PANELS,
    POLYNOMIALS,
    QUEUE,
    REACHES_TAILS,
    REPORT,
    REPORT_WIDTH,
    REPORTS,
    RESOLVE,
    RESOLVED,
    ROW_CHECKS,
    ROW_NODES,
    ROW_ROOM,
    ROWS,
    SIDE,
    SIDE_ROWS,
    SMALLEST_V,
    SPLITS,
    STAND_INS,
    STEPS,
    TABLE,
    TABLES_END,
    TASK_VECTORS,
    TASKS,
    TO_COEFFICIENTS,
    TO_INTEGRAL,
    TOTAL,
)

# A panel is a vector: ten coefficients of the mass within it up to x in [-1, 1], and then these.
_EDGE, _WIDTH, _BELOW = range(10, 13)
# A task finds where one panel reaches a vector of levels. Its last vector holds two integers: which panel, and where
# the roots go.
_LEVEL, _X, _LOW, _HIGH, _SLOPE, _PLACES = range(TASK_VECTORS)


@kernel
def build(b: Block, address: int) -> None:
    """Puts the laws' tables one after another."""
    record = as_integers(address)
    for law in range(record[LAW_COUNT]):
        record[LAW] = record[LAWS] + 8 * law * record[LAW_WIDTH]
        record[REPORT] = record[REPORTS] + 8 * law * REPORT_WIDTH
        report = as_floats(record[REPORT])
        call(record[RESOLVE], b, address)
        fine = (report[LEAST_MASS] <= report[MASS]) & (report[MASS] <= report[MOST_MASS])
        room = record[TABLE] + 64 * 2 * record[ROW_ROOM] <= record[TABLES_END]
        if fine & room & (report[RESOLVED] * report[REACHES_TAILS] > 0):
            report[ROWS] = 2 * SIDE_ROWS
            for side in range(2):
                if report[ROWS] > 0:
                    record[SIDE] = side
                    call(record[INTEGRATE], b, address)
                    call(record[INTERPOLATE], b, address)
            record[TABLE] += 64 * int(report[ROWS])


@kernel
def integrate(b: Block, address: int) -> None:
    """A side's distribution function, from where it begins to matter up to the median. An end mark follows."""
    record, like = as_integers(address), vector(0.0)
    edges, heights, constants = as_floats(record[EDGES]), as_floats(record[HEIGHTS]), as_floats(record[CONSTANTS])
    side, total, kept, below = record[SIDE], as_floats(record[REPORT])[TOTAL], 0, 0.0
    sign, at, panel = 1 - 2 * side, side * record[PANELS], as_floats(record[POLYNOMIALS])
    for _ in range(record[PANELS]):
        above = below + as_floats(record[MASSES])[at - side] / total
        if above >= 0.5 * SMALLEST_V * (1 << record[FIRST_OCTAVE]):
            integral, width = like, fabs(edges[at + sign] - edges[at])
            for node in range(STEPS + 1):
                integral += heights[STEPS * at + sign * node] * read(constants, TO_INTEGRAL + LANES * node, like)
            write(panel, 0, integral * (width / total))
            panel[_EDGE], panel[_WIDTH], panel[_BELOW] = sign * edges[at], width, below
            panel, kept = offset(panel, LANES), kept + 1
        below, at = above, at + sign
        if below >= 0.5 + 1e-6:
            break
    panel[_EDGE], panel[_BELOW], record[KEPT] = sign * edges[at], below, kept


@inline
def _first_under(panels: Pointer, at: int, key: int, values: Number) -> int:
    """From any panel, one at or before the first that these values reach."""
    while at > 0 and any_lane(values < panels[LANES * at + key]):
        at -= 1
    return at


@inline
def _add_tasks(
    panels: Pointer, last: int, at: int, v: Number, pair: int, tasks: Pointer, count: int
) -> tuple[int, int]:
    """One for each panel that holds some of these levels. Returns the number of tasks, and the last panel seen."""
    at = _first_under(panels, at, _BELOW, v)
    while True:
        c, task = offset(panels, LANES * at), offset(tasks, TASK_VECTORS * count)
        left, right = v - c[_BELOW], c[LANES + _BELOW] - v
        inside = (left >= 0.0) & (right > 0.0)
        # The start is the ratio of linear functions that is exact at the panel's middle and ends.
        up, down = left * (c[LANES + _BELOW] - c[_BELOW] - c[0]), right * c[0]
        task[_LEVEL], task[_X] = where(inside, v, NAN), minimum(maximum((up - down) / (up + down), -1.0), 1.0)
        task[_LOW], task[_HIGH], task[_SLOPE] = vector(-1.0), vector(1.0), vector(NAN)
        places = as_integers(offset(task, _PLACES))
        places[0], places[1] = at, pair
        count += any_lane(inside)
        if at >= last or not any_lane(right <= 0.0):
            return count, at
        at += 1


@inline
def _solve(panels: Pointer, tasks: Pointer, count: int, roots: Pointer) -> None:
    """Newton's method in a bracket: two steps on a smooth panel. Tasks take turns, so that their latencies overlap."""
    for steps in range(60):
        unfinished = steps == 0
        for index in range(count):
            task = offset(tasks, TASK_VECTORS * index)
            places, x, v = as_integers(offset(task, _PLACES)), task[_X], task[_LEVEL]
            c = offset(panels, LANES * places[0])
            value, slope = fma(x, c[9], c[8]), vector(c[9])
            for power in range(7, -1, -1):
                slope, value = fma(slope, x, value), fma(value, x, c[power])
            value -= v - c[_BELOW]
            low, high = where(value < 0.0, x, task[_LOW]), where(value < 0.0, task[_HIGH], x)
            x -= value / slope
            safe = (x >= low) & (x <= high)
            x = where(safe, x, 0.5 * (low + high))
            if steps > 0:
                # What a step leaves is less than its residual times the relative change of slope over the one before.
                done = safe & (fabs(value * (task[_SLOPE] - slope)) < 0.02 * tolerance(v) * slope)
                unfinished |= any_lane((v == v) & ~done)
                roots[places[1]] = where(v == v, fma(x + 1.0, 0.5 * c[_WIDTH], c[_EDGE]), roots[places[1]])
            task[_X], task[_LOW], task[_HIGH], task[_SLOPE] = x, low, high, slope
        if not unfinished:
            return


@inline
def _fit(constants: Pointer, roots: Pointer, v: Number, radius: float) -> Number:
    """The coefficients of two rows, given their centres v."""
    first, found = lane_numbers() < 8, vector(0.0)
    middle = where(first, roots[3], roots[11])
    for node in range(8):
        rise = where(first, roots[node] - roots[3], roots[8 + node] - roots[11])
        found += rise * read(constants, TO_COEFFICIENTS + LANES * node, found)
    # A row narrower than the tolerance is a constant, which steps cleanly over a gap in the support.
    return where(2 * radius < tolerance(v), 0.0, found) + where(lane_numbers() & 7 == 0, middle, 0.0)


@inline
def _cdf(panels: Pointer, last: int, at: int, y: Number) -> tuple[Number, int]:
    y = maximum(panels[_EDGE], y)
    at, v = _first_under(panels, at, _EDGE, y), vector(NAN)
    while True:
        c = offset(panels, LANES * at)
        x = minimum(1.0, fma((y - c[_EDGE]) / c[_WIDTH], 2.0, -1.0))
        within = polynomial(x, (c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7], c[8], c[9]))
        v = where(y >= c[_EDGE], within + c[_BELOW], v)
        if at >= last or not any_lane(y >= c[LANES + _EDGE]):
            return v, at
        at += 1


@inline
def _check(panels: Pointer, last: int, at: int, y: Number, v: Number) -> tuple[bool, int]:
    """Whether y misses the quantiles at v by more than the tolerance and four ulps together."""
    direction, wrong = v, v > 0.0
    for attempt in range(2):
        reached, at = _cdf(panels, last, at, y)
        if attempt == 0:
            direction = where(reached > v, 1.0, -1.0)
        wrong &= ~(direction * (reached - v) <= tolerance(v))
        if not any_lane(wrong):
            return False, at
        y -= 4.0 * direction * spacing(fabs(y))
    return True, at


@kernel
def interpolate(b: Block, address: int) -> None:
    """Writes a side's rows, eight at a time, and queues the children of those that fail their check."""
    record, like = as_integers(address), vector(0.0)
    report, constants, panels = as_floats(record[REPORT]), as_floats(record[CONSTANTS]), as_floats(record[POLYNOMIALS])
    queue, roots, last = as_floats(record[QUEUE]), as_vectors(record[TASKS]), record[KEPT] - 1
    tasks, sign = offset(roots, SPLITS // 2), 1.0 - 2 * record[SIDE]
    # The queue holds the least v and the half-width of each eight rows.
    for group in range(OCTAVES):
        queue[2 * group] = SMALLEST_V * (1 << group)
        queue[2 * group + 1] = queue[2 * group] / (2 * SPLITS)
    group, groups, children, at, checked_at = record[FIRST_OCTAVE], OCTAVES, int(report[ROWS]) - SIDE_ROWS, 0, 0
    table, top = as_floats(record[TABLE]), record[SIDE] * SIDE_ROWS
    for row in range(top, top + SPLITS * group, 2):
        write(table, 8 * row, where(lane_numbers() & 7 == 1, 1.0 * STAND_INS, NAN))
    while group < groups:
        least, radius, count = queue[2 * group], queue[2 * group + 1], 0
        rows = offset(table, 8 * (SPLITS * group + (top if group < OCTAVES else children)))
        for pair in range(SPLITS // 2):
            v = fma(read(constants, ROW_NODES, like), radius, least + 4 * pair * radius)
            count, at = _add_tasks(panels, last, at, v, pair, tasks, count)
        _solve(panels, tasks, count, roots)
        for pair in range(SPLITS // 2):
            v = least + (4 * pair + where(lane_numbers() < 8, 1.0, 3.0)) * radius
            write(rows, LANES * pair, sign * _fit(constants, as_floats(offset(roots, pair)), v, radius))
        for row in range(SPLITS):
            c, t = offset(rows, 8 * row), read(constants, ROW_CHECKS, like)
            y = sign * polynomial(t, (c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7]))
            failed, checked_at = _check(panels, last, checked_at, y, fma(t, radius, least + (2 * row + 1) * radius))
            if failed:
                if SPLITS * (groups + 1) > record[ROW_ROOM]:
                    report[ROWS], report[CRAMPED] = 0, 1
                    return
                c[0], c[1] = NAN, children + SPLITS * groups
                queue[2 * groups], queue[2 * groups + 1] = least + 2 * row * radius, radius / SPLITS
                groups += 1
        group += 1
    report[ROWS] = children + SPLITS * groups
