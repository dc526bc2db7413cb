"""The log returns are normal with mean (mu - sigma²/2) dt and variance sigma² dt, so two statistics suffice."""

from fastmle.kernels.jit import Block, Number, inline, kernel
from fastmle.kernels.lanes import fabs, fold_sum, maximum, sqrt, vector
from fastmle.kernels.layout import LANES
from fastmle.kernels.linalg import fill
from fastmle.kernels.maths import EPSILON, exp, log, log_ratio
from fastmle.kernels.memory import as_floats, number, read, width
from fastmle.kernels.newton import is_free
from fastmle.kernels.noise import fill_normal
from fastmle.models.gaussian_kernels import LOG_TWO_PI, data, finish_preparing, law_coordinate

_MEAN, _VARIANCE = 1, 2


@inline
def _log_return(b: Block, t: int) -> Number:
    return log_ratio(data(b)[t + 1], data(b)[t])


@inline
def _set_units(b: Block) -> Number:
    """Returns the standard deviation of a log return."""
    root = sqrt(b.constants[0])
    b.unit[0], b.unit[1] = b.theta[1] / root, b.theta[1]
    return b.theta[1] * root


@inline
def _standardise(b: Block, log_return: Number, spread: Number) -> Number:
    return (log_return - b.theta[0] * b.constants[0]) / spread + 0.5 * spread


@inline
def _mean_square(b: Block) -> Number:
    """Of the log returns, about mu dt if that is known."""
    gap = number(b, 0.0) if is_free(b, 0) else b.statistics[_MEAN] - b.fixed[0] * b.constants[0]
    return b.statistics[_VARIANCE] + gap * gap


@kernel
def prepare(b: Block, _: int) -> None:
    mean, prices, partial = log_ratio(data(b)[b.n], data(b)[0]) / b.n, as_floats(b.x), vector(0.0)
    in_vectors = b.n - b.n % (LANES // width(b))
    for at in range(0, in_vectors * width(b), LANES):
        gaps = log_ratio(read(prices, at + width(b), partial), read(prices, at, partial)) - mean
        partial += gaps * gaps
    squares = fold_sum(partial, mean)
    for t in range(in_vectors, b.n):
        gap = _log_return(b, t) - mean
        squares += gap * gap
    b.statistics[_MEAN], b.statistics[_VARIANCE] = mean, squares / b.n
    # Prices that grow at a constant rate have returns that differ by their rounding alone.
    rounding = 4.0 * EPSILON * maximum(1.0, fabs(mean) * b.n)
    finish_preparing(b, (_mean_square(b) <= rounding * rounding) & is_free(b, 1))


@kernel
def start(b: Block, _: int) -> None:
    """The closed form."""
    dt, variance = b.constants[0], _mean_square(b)
    if not is_free(b, 0):
        variance = 2.0 * variance / (1.0 + sqrt(1.0 + variance))
    b.theta[1] = sqrt(maximum(EPSILON**2, variance) / dt) if is_free(b, 1) else number(b, b.fixed[1])
    b.theta[0] = b.statistics[_MEAN] / dt + 0.5 * b.theta[1] * b.theta[1]


@kernel
def evaluate(b: Block, _: int) -> None:
    n, spread = b.total[0], _set_units(b)
    z, within = _standardise(b, b.statistics[_MEAN], spread), b.statistics[_VARIANCE] / (spread * spread)
    slope = spread - z  # of z, in log sigma
    b.loglik[0] = -n * (log(spread) + 0.5 * (LOG_TWO_PI + within + z * z))
    b.gradient[0], b.gradient[1] = n * z, n * (within - 1.0 - z * slope)
    b.hessian[0], b.hessian[2], b.hessian[3] = -n, n * (slope - z), -n * (2.0 * within + slope * slope + z * z)


@kernel
def constant(b: Block, _: int) -> None:
    """The density is that of the prices after the first."""
    total = vector(0.0)
    for row in range(b.rows):
        total += log(b.x[row]) * (b.weight[row] if width(b) == 1 else vector(1.0))
    b.loglik[0] -= fold_sum(total, b.total[0]) - log(data(b)[0])


@kernel
def information(b: Block, _: int) -> None:
    n, spread = b.total[0], _set_units(b)
    b.fisher[0], b.fisher[2], b.fisher[3] = n, -n * spread, n * (2.0 + spread * spread)


@kernel
def outer_product(b: Block, _: int) -> None:
    spread = _set_units(b)
    fill(b.fisher, number(b, 0.0), 4)
    for t in range(b.n):
        z = _standardise(b, _log_return(b, t), spread)
        score = z * (z - spread) - 1.0
        b.fisher[0] += z * z
        b.fisher[2] += z * score
        b.fisher[3] += score * score


@kernel
def draw(b: Block, law: int) -> None:
    """From a price of 1."""
    spread = law_coordinate(law, 1) * sqrt(b.constants[0])
    drift, level = law_coordinate(law, 0) * b.constants[0] - 0.5 * spread * spread, number(b, 0.0)
    fill_normal(b, b.x, b.rows)
    data(b)[0] = level
    for t in range(1, b.n + 1):
        level += drift + spread * data(b)[t]
        data(b)[t] = level
    for row in range(b.rows):
        b.x[row] = exp(b.x[row])
