"""The memory that Python and the kernels share. This module does not load Numba.

Every kernel is `f(block, argument)`. A block holds `LANES` replicates side by side (the *lane*
layout), or one replicate whose observations are dealt across the lanes (the *split* layout).
A "number" is one value for each replicate of a block: a vector in the first case, a float in the second.
"""

from enum import IntEnum

LANES = 16


class Status(IntEnum):
    """How a fit ended."""

    OK = 0
    BOUNDARY = 1
    NO_MLE = 2
    NOT_CONVERGED = 3


INTEGERS = (
    "k",  # parameters, fixed ones included
    "n",  # observations in a replicate
    "size",  # values in a replicate's data
    "rows",  # vectors in a plane
    "packed_rows",  # of those, the ones that `pack` filled
    "first",  # index of the job's first replicate
    "count",  # replicates in the job
    "done",  # replicates of the job before this block
    "chunk",  # replicates that are tallied together
    "span_count",
    "final",  # no more sums will follow
    "stride",  # length of an output column
    "key0",  # the cell's 256-bit stream key
    "key1",
    "key2",
    "key3",
    "law",  # address of the cell's law; see LAW_*
    "censoring_law",
    "starts",  # starts that are always tried
    "spare_starts",  # further ones, for replicates that still lack a maximum
    "first_free",  # for `direct.solve`: the one or two parameters to estimate
    "last_free",
    "closed_form",  # the first start is likely to be the estimate
    "height_wanted",  # a later stage reads the highest log-likelihood
    "scanned",  # 1 + the location parameter whose likelihood may have a root near any observation, or 0
    "scan_start",  # the start whose other parameters go with each observation
    "unbounded",  # the likelihood has poles, so the highest interior maximum is wanted
    "restriction_count",
    "target_count",
    "test_count",
    "interval_count",
    "stage_count",
    "moment_count",
    "lattice",  # expectations are sums over the integers
    "detail_column",  # the first of the columns that only a Fit needs
    "interval_column",
    "test_column",
    "prior_target",  # the row of `targets` that holds the log prior
    "tallied_count",
    "second_order",
    "score_wanted",
    "given_start",  # `points` holds a start, with NaN where the model is to choose
    "last_lenient",
)

FLOATS = ("tolerance", "wald_z", "radius")

# Addresses of kernels. Optional ones are 0 when absent.
_SAMPLING = (
    "noise",  # (law): fill plane x with the law's raw variates
    "shape_noise",  # (law): turn them into data
    "censoring_noise",
    "shape_censoring_noise",
)
FUNCTIONS = (
    *_SAMPLING,
    "prepare",  # summarise the data; set total and events; optionally floor and ceiling
    "pack",  # (bits of Packing): called by `prepare`, if `evaluate` reads the packed planes
    "start",  # (index): set theta
    "evaluate",  # (may skip loglik): at theta, loglik, unit, and the local gradient and hessian (lower triangle)
    "constant",  # add the terms that `evaluate` leaves out to loglik
    "information",  # at theta: the sample's expected information into fisher (lower triangle)
    "outer_product",  # at theta: the sum of the scores' outer products into fisher
    "prior",  # add the log prior to loglik, gradient and hessian
    "restrict",  # subtract the penalty that holds targets at given values
    "curvature",  # set covariance, if the last Newton step's factor will not do
    "at_boundary",
    "bread",
    "report_derived",
    "scoring",  # the information that steps use, if not the observed
    "climb",
    "maximise",
    "solve",
    "solve_safely",
    "march",
    "tally",
    "merge",
    "target",  # at theta, the value and local derivatives of a derived target
    "standardise",  # at theta: the parameters that integrands are evaluated at
    "log_mass",  # the log-density of the integration variable at node
    "integrand",  # add weight * (the moments' terms at node) to moments
    "integrate",
    "quantile",
    "locate",  # (linked): the datum at nodes[0] and its derivative, into node_weights
    "score_information",  # the information in a score statistic, if not the observed
)

FLOAT_ARRAYS = (
    "samples",  # (count, size), read by `load` or written by `store`
    "sample_weights",
    "sample_censored",
    "points",  # (k, stride) parameter values, for jobs that fit nothing
    "out",  # (columns, stride)
    "constants",  # the model's own, such as a design
    "low",  # by parameter: the domain, which chooses the link
    "high",
    "edge_low",  # by parameter, then by target: the declared domain
    "edge_high",
    "truths",  # by tallied row
    "fixed",  # the known value, or NaN
    "tape_constants",
    "nulls",
    "criticals",  # by interval: the root of the statistic at its limits
    "probabilities",  # by target: the level of a quantile that has no formula
)

INTEGER_ARRAYS = (
    "cancelled",  # one flag, set by another thread
    "stages",  # kernels run on each block, in order
    "traits",  # by parameter: bits of Trait
    "targets",  # by target: a row of TARGET_*
    "tape",
    "intervals",  # by interval: target, Method
    "tests",  # by test: its first restriction and their number
    "null_targets",  # by test: its targets as given, then as they are held; `nulls` has their values
    "restricted_targets",
    "tallied",
    "spans",  # by span: the values of SPAN_FIELDS
)

# Planes are `rows` vectors long; `streams` is 4 vectors of generator state.
PLANES = ("x", "weight", "censored", "planes")
BIT_VECTORS = ("streams",)

# Arrays of numbers, by length.
SCALAR_NUMBERS = (
    "total",  # the sum of the weights
    "events",  # and of those not censored
    "loglik",
    "blur",  # rounding error in loglik, beyond its own last digits
    "height",  # loglik at point
    "status",
    "iterations",
    "active",  # 1 for the replicates that `climb` should move
    "best_height",
    "best_status",
    "estimate_height",
    "estimate_status",
    "limit",
    "value",  # a target's
)
VECTOR_NUMBERS = (
    "theta",  # where the model is evaluated
    "unit",  # d parameter / d local coordinate, at theta
    "gradient",
    "floor",  # bounds that the data put on a parameter
    "ceiling",
    "ascent",  # gradient at point
    "step",
    "travel",
    "ray_step",  # the last step that was plainly along a ray
    "farthest",  # where the climb ended, if `point` is then moved back along its ray
    "estimate",  # as reported: edges are exact
    "spread",  # standard errors
    "target_gradient",
    "work",
    "standard",
    "last_standard",
    "estimate_point",
    "estimate_anchor",
    "estimate_slope",
    "direction",
    "inner",
    "restriction_centre",
    "restriction_weight",
    "restriction_unit",
    "restriction_goal",
    "settled",  # where `direct.solve` stopped
    "centre",
    "centre_unit",
    "centre_bend",
    "quantile_point",
    "quantile_unit",
    "quantile_gradient",
)
# The end of a climb, in this order, and then the same for the best climb so far.
CLIMB_NUMBERS = (
    "point",  # the solver's position
    "anchor",  # the last point that was not far out on a ray
    "heading",  # -1 or 1 for a parameter that runs to an edge, NaN if it is not identified
    "slope",  # unit, at point
    "free",  # 1 where the step may move
    "observed",  # minus the Hessian, at point
)
MATRIX_NUMBERS = ("hessian", "factor", "covariance", "fisher", "target_hessian")
SIZED_NUMBERS = (
    "best_point",
    "statistics",
    "registers",
    "nodes",
    "node_weights",
    "moments",
    "kept_moments",
    "expectations",
)


class Trait(IntEnum):
    """Bits that describe a parameter to the solver."""

    EDGE_IS_LAW = 1  # the model is still a proper law when it reaches the edge of its domain
    BOUNDS_SUPPORT = 2  # irregular: no standard error
    KINKED = 4  # the likelihood has a corner at each observation
    EVEN_AT_EDGE = 8  # the profile is even about a finite edge, so it is level within about 1 / n of it


class Packing(IntEnum):
    """Bits of the argument of `packing.pack`."""

    WEIGHTED = 1
    CENSORED = 2  # only the censored values are packed
    COUNTS = 4


class Method(IntEnum):
    """Intervals that a kernel finds."""

    WALD_LINK = 0
    SCORE = 1
    LR = 2


class Operation(IntEnum):
    """Instructions of a tape: (operation, a, b, c), whose result is the register of the same index."""

    CONST = 0
    PARAMETER = 1
    ADD = 2
    SUB = 3
    MUL = 4
    DIV = 5
    NEG = 6
    EXP = 7
    EXPM1 = 8
    LOG = 9
    LOG1P = 10
    SQRT = 11
    ABS = 12
    SIN = 13
    COS = 14
    ARCTAN = 15
    LESS = 16
    LESS_EQUAL = 17
    EQUAL = 18
    AND = 19
    OR = 20
    NOT = 21
    WHERE = 22
    SET_VALUE = 23
    SET_GRADIENT = 24
    SET_HESSIAN = 25
    UNIT = 26


class Sum(IntEnum):
    """A tallied row. From M2 on, the entries of two chunks add, once they share a scale and a mean."""

    USED = 0
    MEAN = 1
    SCALE = 2
    M2 = 3
    M3 = 4
    M4 = 5
    ERROR_2 = 6
    ERROR_4 = 7
    BELOW = 8
    PULLS = 9
    PULL_1 = 10
    PULL_2 = 11
    PULL_3 = 12
    PULL_4 = 13
    WIDTH = 14
    WIDTH_2 = 15
    ESTIMATED = 16
    COVERED = 17
    MISS_BELOW = 18
    MISS_ABOVE = 19
    COMPUTED = 20
    BOUNDED = 21


STATUS_COUNT, SUM_COUNT = len(Status), len(Sum)
INFINITE_STATISTIC = 1e300  # a test's; a tally would leave out a true infinity

# Quadrature takes this many nodes a call. Its moments are the mass, a positive witness of convergence, the scores,
# then their products.
NODES = 16
MASS_MOMENT, WITNESS_MOMENT, SCORE_MOMENTS = range(3)


# A target's row: its parameter (or DERIVED or QUANTILE), the tape's start, and where the tape ends with the
# gradient and with the Hessian done.
TARGET_PARAMETER, TARGET_BEGIN, TARGET_GRADIENT_END, TARGET_HESSIAN_END = range(4)
# Then the irregular parameters in it (0 or 1), and the row of the same target on its link scale.
TARGET_IRREGULAR, TARGET_LINKED, TARGET_WIDTH = range(4, 7)
DERIVED, QUANTILE = -1, -2

# A law is an array of floats: the range that draws are kept in, a table's address, size and first value, then
# the parameters.
LAW_LOW, LAW_HIGH, LAW_TABLE, LAW_BITS, LAW_FIRST, LAW_PARAMETERS = range(6)

# Output columns: the status, then each target's estimate and standard error.
STATUS_COLUMN, TARGET_COLUMN = 0, 1
# From detail_column: these, then point and slope by parameter, then the local covariance.
DETAIL_LOGLIK, DETAIL_ITERATIONS, DETAIL_TOTAL, DETAIL_VECTORS = range(4)

NUMBERS = SCALAR_NUMBERS + VECTOR_NUMBERS + CLIMB_NUMBERS + MATRIX_NUMBERS + SIZED_NUMBERS
# What differs between cells of one model and n. It leads the block, so that a kernel can switch cells by one copy.
SPAN_FIELDS = ("key0", "key1", "key2", "key3", "first", "count", "truths", "law", "censoring_law", *_SAMPLING)
FIELDS = tuple(
    dict.fromkeys(
        SPAN_FIELDS + INTEGERS + FLOATS + FUNCTIONS + FLOAT_ARRAYS + INTEGER_ARRAYS + PLANES + BIT_VECTORS + NUMBERS
    )
)
