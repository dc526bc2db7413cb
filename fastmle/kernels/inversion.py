"""Builds the tables of `theory.inversion`, which describes the format.

Each side is built as the lower half of a law, the upper one mirrored, so that a tail is summed from its own end and
keeps its digits. Vectors run along the points of a row, and meet the panels under them one at a time.
"""

from fastmle.kernels.jit import Block, Mask, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import any_lane, fabs, fma, maximum, minimum, polynomial, vector, where
from fastmle.kernels.layout import LANES
from fastmle.kernels.maths import NAN
from fastmle.kernels.memory import as_floats, as_integers, call, offset, read, write
from fastmle.kernels.panels import spacing, tolerance
from fastmle.kernels.table_layout import (
    CONSTANTS,
    CRAMPED,
    EDGES,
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
    STEPS,
    TABLE,
    TABLES_END,
    TAILS,
    TO_COEFFICIENTS,
    TO_INTEGRAL,
    TOTAL,
)

# A panel is a vector: ten coefficients of the mass within it up to x in [-1, 1], and then these.
_EDGE, _WIDTH, _BELOW = range(10, 13)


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
        if above >= 1e-30:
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
def _root(c: Pointer, v: Number, inside: Mask) -> Number:
    """Where a panel reaches v: Newton's method in a bracket, which on a smooth panel takes two steps."""
    left, right = v - c[_BELOW], c[LANES + _BELOW] - v
    # The start is the ratio of linear functions that is exact at the panel's middle and ends.
    up, down = left * (c[LANES + _BELOW] - c[_BELOW] - c[0]), right * c[0]
    x, low, high, last_slope = (
        minimum(maximum((up - down) / (up + down), -1.0), 1.0),
        vector(-1.0),
        vector(1.0),
        vector(NAN),
    )
    for _ in range(60):
        value, slope = vector(c[9]), vector(0.0)
        for power in range(8, -1, -1):
            slope, value = fma(slope, x, value), fma(value, x, c[power])
        value -= left
        low, high = where(value < 0.0, x, low), where(value < 0.0, high, x)
        x -= value / slope
        safe = (x >= low) & (x <= high)
        x = where(safe, x, 0.5 * (low + high))
        # What a step leaves is less than its residual times the relative change of slope over the one before.
        if not any_lane(inside & ~(safe & (fabs(value * (last_slope - slope)) < 0.02 * tolerance(v) * slope))):
            break
        last_slope = slope
    return x


@inline
def _quantile(panels: Pointer, last: int, at: int, v: Number) -> tuple[Number, int]:
    at, y = _first_under(panels, at, _BELOW, v), v
    while True:
        c = offset(panels, LANES * at)
        inside, beyond = v >= c[_BELOW], v >= c[LANES + _BELOW]
        if any_lane(inside & ~beyond):
            y = where(inside, fma(_root(c, v, inside & ~beyond) + 1.0, 0.5 * c[_WIDTH], c[_EDGE]), y)
        if at >= last or not any_lane(beyond):
            return y, at
        at += 1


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


@kernel
def interpolate(b: Block, address: int) -> None:
    """Writes a side's rows, eight at a time, and queues the children of those that fail their check."""
    record, like = as_integers(address), vector(0.0)
    report, constants, panels = as_floats(record[REPORT]), as_floats(record[CONSTANTS]), as_floats(record[POLYNOMIALS])
    queue, nodes, last, sign = (
        as_floats(record[QUEUE]),
        as_floats(record[TAILS]),
        record[KEPT] - 1,
        1.0 - 2 * record[SIDE],
    )
    # The queue holds the least v and the half-width of each eight rows.
    for group in range(OCTAVES):
        queue[2 * group] = SMALLEST_V * (1 << group)
        queue[2 * group + 1] = queue[2 * group] / (2 * SPLITS)
    group, groups, children, at, checked_at = 0, OCTAVES, int(report[ROWS]) - SIDE_ROWS, 0, 0
    while group < groups:
        least, radius = queue[2 * group], queue[2 * group + 1]
        rows = offset(
            as_floats(record[TABLE]), 8 * (SPLITS * group + (record[SIDE] * SIDE_ROWS if group < OCTAVES else children))
        )
        for row in range(0, SPLITS, 2):
            y, at = _quantile(panels, last, at, fma(read(constants, ROW_NODES, like), radius, least + 2 * row * radius))
            write(nodes, 8 * row, sign * y)
        for row in range(SPLITS):
            middle, found = nodes[8 * row + 3], like
            # A row narrower than the tolerance is a constant, which steps cleanly over a gap in the support.
            if 2 * radius >= tolerance(least + (2 * row + 1) * radius):
                for node in range(8):
                    found += (nodes[8 * row + node] - middle) * read(constants, TO_COEFFICIENTS + LANES * node, like)
            write(nodes, 64, found)
            for power in range(8):
                rows[8 * row + power] = nodes[64 + power]
            rows[8 * row] += middle
        for row in range(SPLITS):
            c, t = offset(rows, 8 * row), read(constants, ROW_CHECKS, like)
            y, v = (
                sign * polynomial(t, (c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7])),
                fma(t, radius, least + (2 * row + 1) * radius),
            )
            # A miss is forgiven if moving y by four ulps undoes it.
            direction, wrong = like, v > 0.0
            for attempt in range(2):
                reached, checked_at = _cdf(panels, last, checked_at, y)
                if attempt == 0:
                    direction = where(reached > v, 1.0, -1.0)
                wrong &= ~(direction * (reached - v) <= tolerance(v))
                if not any_lane(wrong):
                    break
                y -= 4.0 * direction * spacing(fabs(y))
            else:
                if SPLITS * (groups + 1) > record[ROW_ROOM]:
                    report[ROWS], report[CRAMPED] = 0, 1
                    return
                c[0], c[1] = NAN, children + SPLITS * groups
                queue[2 * groups], queue[2 * groups + 1] = least + 2 * row * radius, radius / SPLITS
                groups += 1
        group += 1
    report[ROWS] = children + SPLITS * groups
