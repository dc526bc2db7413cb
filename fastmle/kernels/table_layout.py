"""The memory that the builders of sampler tables share with their kernels. This module does not load Numba."""

from fastmle.kernels.layout import LANES

# An inversion table has eight rows for each power of two in v = min(u, 1 - u), on each side of 1/2.
OCTAVES, SPLIT_BITS = 52, 3
SPLITS = 2**SPLIT_BITS  # also the children of a divided row
SIDE_ROWS = OCTAVES * SPLITS
SMALLEST_V = 2.0**-53
STAND_INS = SIDE_ROWS - SPLITS  # the "children" of a row that was left out
STEPS = 8  # between the equally spaced nodes of a panel

MISSING_MASS = 1e-10  # a larger shortfall prompts a search for more
MAX_PEAKS = 64  # rounding noise far out in a tail can fake any number of low peaks

# The record of `panels.peaks`: the address and number of the samples, then the number and places of the peaks.
PEAK_LOGS, PEAK_SAMPLES, PEAK_COUNT, PEAK_PLACES = range(4)
PEAK_WORDS = PEAK_PLACES + MAX_PEAKS + 1

# The record of `inversion.build` begins with that one. Its words are addresses or counts.
(
    DENSITY,  # kernel (law): replaces each value in plane x with the log-density there
    PEAKS,  # the kernels that follow take this record
    RESOLVE,
    INTEGRATE,
    INTERPOLATE,
    CONSTANTS,
    LAWS,
    LAW_WIDTH,
    LAW_COUNT,
    REPORTS,  # a row for each law
    FIRST_EDGES,  # of the panels that each law starts from
    FIRST_PANELS,
    PANEL_ROOM,
    ROW_ROOM,  # on each side
    FIRST_OCTAVE,  # the rows of smaller v are left out
    TABLE,  # where the next table goes
    TABLES_END,
    LAW,  # from here on: of the law in hand
    REPORT,
    PANELS,
    SIDE,
    KEPT,  # the panels of this side
    EDGES,  # from here on: scratch space, with the floats for each panel that SCRATCH gives
    NEXT_EDGES,
    LOGS,
    HEIGHTS,
    MASSES,
    ERRORS,
    TAILS,
    PIECES,
    POLYNOMIALS,
    QUEUE,
    TASKS,
    RECORD_WORDS,
) = range(PEAK_WORDS, PEAK_WORDS + 34)
SCRATCH = (1, 1, STEPS, STEPS, 1, 1, 1, 1, LANES, 1, 1)
TASK_VECTORS = 6
LEAST_ROOM = 2**13  # TASKS then holds the 65 tasks that the nodes of eight rows can make
SPARE_PANELS = 4 * LANES  # beyond the room, since vectors are read and written whole

# A report. Python sets the range of masses that merit a table; ROWS stays 0 unless one is built.
LEAST_MASS, MOST_MASS, MASS, TOTAL, RESOLVED, REACHES_TAILS, CRAMPED, ROWS, REPORT_WIDTH = range(9)

# The constants are vectors: a panel's nodes, the weights of its mass and of two errors, two rows' nodes, a row's
# checks, then the matrices from values at the nodes to a panel's integral and to a row's coefficients.
FRACTIONS, MASS_WEIGHTS, ERROR_WEIGHTS, OTHER_ERROR_WEIGHTS, ROW_NODES, ROW_CHECKS, TO_INTEGRAL = range(
    0, 7 * LANES, LANES
)
TO_COEFFICIENTS = TO_INTEGRAL + (STEPS + 1) * LANES

# The record of `alias.build`, whose weights are scratch space for the largest table; and its row for each law.
ALIAS_LAWS, ALIAS_COUNT, ALIAS_WEIGHTS = range(3)
ALIAS_PROBABILITIES, ALIAS_LENGTH, ALIAS_BITS, ALIAS_TABLE, ALIAS_WIDTH = range(5)
