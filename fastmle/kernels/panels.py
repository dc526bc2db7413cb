"""Resolves a density into polynomial panels: the first half of `inversion.build`.

Panels have dyadic ends and nine equally spaced nodes. Every node is then an exact float, so that a peak only 1e5
floats wide is integrated as accurately as any other. A panel's last node is stored as the next one's first.
"""

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import fabs, fold_max, from_bits, lane_numbers, maximum, minimum, to_bits, vector, where
from fastmle.kernels.layout import LANES
from fastmle.kernels.maths import INF, exp
from fastmle.kernels.memory import as_floats, as_integers, call, gather, gather_eight, read, write
from fastmle.kernels.table_layout import (
    CONSTANTS,
    CRAMPED,
    DENSITY,
    EDGES,
    ERROR_WEIGHTS,
    ERRORS,
    FIRST_EDGES,
    FIRST_PANELS,
    FRACTIONS,
    HEIGHTS,
    LAW,
    LOGS,
    MASS,
    MASS_WEIGHTS,
    MASSES,
    MAX_PEAKS,
    MISSING_MASS,
    NEXT_EDGES,
    OTHER_ERROR_WEIGHTS,
    PANEL_ROOM,
    PANELS,
    PEAK_COUNT,
    PEAK_LOGS,
    PEAK_PLACES,
    PEAK_SAMPLES,
    PEAKS,
    PIECES,
    REACHES_TAILS,
    REPORT,
    RESOLVED,
    SMALLEST_V,
    STEPS,
    TAILS,
    TOTAL,
)

_MAX_PIECES = 32.0  # into which one round cuts a panel
_PEAK_ROUNDS = 24  # enough to narrow a search by 2^120
_LOWEST = -1.7976931348623157e308


@inline
def tolerance(v: Number) -> Number:
    """The error in u allowed to a row: half of what is promised, leaving the rest to the panels."""
    return minimum(5e-11, 5e-7 * v)


@inline
def spacing(size: Number) -> Number:
    return from_bits(to_bits(size) + 1) - size


@kernel
def peaks(b: Block, address: int) -> None:
    """The highest of the sharp local maxima, beside which a much higher value may hide between the samples.

    A maximum's height says little: a narrow peak shows only by the slope of its log.
    """
    record, found = as_integers(address), 0
    logs = as_floats(record[PEAK_LOGS])
    for at in range(1, record[PEAK_SAMPLES] - 1):
        before, middle, after = logs[at - 1], logs[at], logs[at + 1]
        if (middle - minimum(before, after) > 0.5) & (middle > before) & (middle >= after):
            # They are kept from the highest down, and the word after the last takes the one that drops out.
            place = PEAK_PLACES + found
            while place > PEAK_PLACES and logs[record[place - 1]] <= middle:
                record[place] = record[place - 1]
                place -= 1
            record[place] = at
            found += found < MAX_PEAKS
    record[PEAK_COUNT] = found


@inline
def _sample(b: Block, record: Pointer, edges: Pointer, count: int) -> float:
    """Sets the logs at the nodes, and the heights beside the highest. Returns its log."""
    logs, heights, like = as_floats(record[LOGS]), as_floats(record[HEIGHTS]), vector(0.0)
    # Empty panels fill up the last vector of panels.
    write(edges, count + 1, vector(edges[count]))
    write(edges, count + 1 + LANES, vector(edges[count]))
    fractions = read(as_floats(record[CONSTANTS]), FRACTIONS, like)
    for panel in range(count + LANES + 1):
        write(logs, STEPS * panel, edges[panel] + (edges[panel + 1] - edges[panel]) * fractions)
    b.rows = (count + LANES + 1) * STEPS // LANES
    call(record[DENSITY], b, record[LAW])
    tops = vector(_LOWEST)
    for row in range(b.rows):
        # NaN and +inf (overflow far out, or a pole at one point) are read as no mass.
        b.x[row] = value = where(b.x[row] < INF, b.x[row], -INF)
        tops = maximum(value, tops)
    top = fold_max(tops, 0.0)
    for row in range(b.rows):
        write(heights, LANES * row, exp(b.x[row] - top))
    return top


@inline
def _weigh(record: Pointer, edges: Pointer, count: int) -> float:
    """Sets each panel's mass and error, and the mass of the nearer tail beyond it. Returns the total."""
    heights, masses, tails = as_floats(record[HEIGHTS]), as_floats(record[MASSES]), as_floats(record[TAILS])
    weights, like = as_floats(record[CONSTANTS]), vector(0.0)
    for panel in range(0, count, LANES):
        starts = (panel + lane_numbers()) << 3
        values, last = gather_eight(heights, starts), gather(heights, starts + STEPS)
        mass, error, other = weights[MASS_WEIGHTS + STEPS] * last, like, weights[OTHER_ERROR_WEIGHTS + STEPS] * last
        for node in range(STEPS):
            value = values[node]
            mass += weights[MASS_WEIGHTS + node] * value
            error += weights[ERROR_WEIGHTS + node] * value
            other += weights[OTHER_ERROR_WEIGHTS + node] * value
        width = read(edges, panel + 1, like) - read(edges, panel, like)
        write(masses, panel, fabs(mass) * width)
        # Rounding matters where the support ends abruptly, so that the tail is tiny beside the panel.
        write(as_floats(record[ERRORS]), panel, (maximum(fabs(error), fabs(other)) + 1e-14 * fabs(mass)) * width)
    below = above = 0.0
    for panel in range(count):
        tails[panel] = below
        below += masses[panel]
    for panel in range(count - 1, -1, -1):
        tails[panel] = minimum(above, tails[panel])
        above += masses[panel]
    return below


@kernel
def resolve(b: Block, address: int) -> None:
    """Cuts panels until the error of each is small beside the mass of the nearer tail, or it is one float wide."""
    record, like = as_integers(address), vector(0.0)
    report, pieces, count = as_floats(record[REPORT]), as_floats(record[PIECES]), record[FIRST_PANELS]
    edges, cut, heights = as_floats(record[EDGES]), as_floats(record[NEXT_EDGES]), as_floats(record[HEIGHTS])
    for panel in range(count + 1):
        edges[panel] = as_floats(record[FIRST_EDGES])[panel]
    # Each round but the last adds a panel.
    for rounds in range(record[PANEL_ROOM]):
        top = _sample(b, record, edges, count)
        total = _weigh(record, edges, count)
        root = fold_max(exp(vector(0.5 * top)), 0.0)  # the highest density itself may overflow
        report[MASS], report[TOTAL] = root * total * root, total
        for panel in range(0, count, LANES):
            v = maximum(SMALLEST_V, read(as_floats(record[TAILS]), panel, like) / total)
            excess = read(as_floats(record[ERRORS]), panel, like) / (0.1 * total * tolerance(v))
            # A smooth panel's error falls as the eighth power of its width; the margin saves a further round.
            wanted = where(excess > 1.0, 2.0, 1.0)
            for power in range(4):
                wanted = where(excess > 16 << 8 * power, wanted + wanted, wanted)
            write(pieces, panel, wanted)
        if report[MASS] < 1 - MISSING_MASS and rounds < _PEAK_ROUNDS:
            record[PEAK_LOGS], record[PEAK_SAMPLES] = record[LOGS], STEPS * count
            call(record[PEAKS], b, address)
            for place in range(PEAK_PLACES, PEAK_PLACES + record[PEAK_COUNT]):
                pieces[(record[place] - 1) >> 3] = pieces[record[place] >> 3] = _MAX_PIECES
        size = 0
        for panel in range(count):
            start, end = edges[panel], edges[panel + 1]
            width = end - start
            if pieces[panel] > 1.0:
                width = maximum(width / pieces[panel], spacing(minimum(fabs(start), fabs(end))))
            while start < end and size <= record[PANEL_ROOM]:
                cut[size] = start
                start += width
                size += 1
        if size == count or size > record[PANEL_ROOM]:
            report[RESOLVED], report[CRAMPED], record[PANELS] = size == count, size != count, count
            ends = edges[count] * heights[STEPS * count] - edges[0] * heights[0]
            report[REACHES_TAILS] = ends / total < tolerance(SMALLEST_V)
            return
        cut[size], count = edges[count], size
        for panel in range(count + 1):
            edges[panel] = cut[panel]
