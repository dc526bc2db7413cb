"""The filters behind the likelihood, and the inner products of their outputs.

The data are ma(B) s for a stationary AR series s that starts q steps earlier. So s = (u, data) / ma(B) for some
presample u, and integrating u out of the AR density is a regression on the q responses to it. A *stream* is one input
to the filters: streams 0 to q - 1 are a presample alone, stream q is the standardised data, and stream q + 1 is a
constant, for the mean. Nothing is singular at an MA unit root or where the two polynomials share a factor.
"""

import numpy as np

from fastmle.kernels.jit import Block, Number, Pointer, inline, kernel
from fastmle.kernels.lanes import sqrt
from fastmle.kernels.linalg import fill
from fastmle.kernels.maths import log
from fastmle.kernels.memory import number, offset
from fastmle.kernels.newton import is_free
from fastmle.models.arma.filters import divide, has_died, history, product, tile
from fastmle.models.arma.layout import BUFFERS
from fastmle.models.arma.polynomials import (
    AR,
    GRAM,
    POLYNOMIAL,
    PRESAMPLES,
    SERIES,
    complement,
    orders,
    predictor,
    region,
    set_polynomials,
)
from fastmle.models.gaussian_kernels import data

# A stream's buffers: s, the residuals e = ar(B) s, then -s / ma(B), -e / ma(B) and e / ma(B)².
LATENT, RESIDUAL, LATENT_SLOPE, RESIDUAL_SLOPE, RESIDUAL_BEND = np.arange(BUFFERS)


@inline
def stream_count(b: Block) -> int:
    return orders(b)[1] + (2 if is_free(b, b.k - 2) else 1)


@inline
def series(b: Block, stream: int, buffer: int) -> Pointer:
    """The current tile."""
    return offset(region(b, SERIES), (stream * BUFFERS + buffer) * (tile(b) + history(b)) + history(b))


@kernel
def first_alive(b: Block, buffer: int) -> int:
    """After a whole tile: q if the presample streams have died away in this buffer, or else 0.

    From there on they would add exact zeros, so no lane can tell whether they were skipped.
    """
    q = orders(b)[1]
    for stream in range(q):
        if not has_died(b, series(b, stream, buffer)):
            return 0
    return q


@kernel
def set_latent(b: Block, stream: int, first: int, count: int) -> None:
    """Uses the residuals' buffer for the input."""
    q, latent = orders(b)[1], series(b, stream, LATENT)
    source, given = series(b, stream, RESIDUAL) if q else latent, 0 if first else min(q, count)
    for lag in range(0 if q else history(b), 0, -1):
        latent[-lag] = latent[tile(b) - lag] if first else number(b, 0.0)
    for t in range(given):
        source[t] = region(b, PRESAMPLES)[stream * q + t]
    if stream == q:
        values, mean, scale = offset(data(b), first - q), b.theta[b.k - 2], 1.0 / sqrt(b.theta[b.k - 1])
        for t in range(given, count):
            source[t] = (values[t] - mean) * scale
    else:
        fill(offset(source, given), number(b, 1.0 if stream > q else 0.0), count - given)
    if q:
        divide(b, source, 1.0, latent, first, count)


@kernel
def set_residuals(b: Block, stream: int, polynomial: Pointer, count: int) -> None:
    latent, out, p = series(b, stream, LATENT), series(b, stream, RESIDUAL), orders(b)[0]
    own, previous = polynomial[0], polynomial[1] if p else number(b, 0.0)
    for t in range(count):
        out[t] = own * latent[t] + previous * latent[t - 1]
    for lag in range(2, p + 1):
        coefficient = polynomial[lag]
        for t in range(count):
            out[t] += coefficient * latent[t - lag]


@kernel
def add_gram(b: Block, alive: int, first: int, count: int) -> None:
    """The first p residuals become standardised prediction errors, which gives the stationary start."""
    p, q = orders(b)
    streams, gram = stream_count(b), region(b, GRAM)
    if first == 0:
        fill(gram, number(b, 0.0), (q + 2) * (q + 2))
        for t in range(min(p, count)):
            scale = predictor(b, t)
            for stream in range(streams):
                error = number(b, 0.0)
                for lag in range(t + 1):
                    error += region(b, POLYNOMIAL)[lag] * series(b, stream, LATENT)[t - lag]
                series(b, stream, RESIDUAL)[t] = scale * error
    for i in range(alive, streams):
        for j in range(alive, i + 1):
            gram[i * (q + 2) + j] += product(b, series(b, i, RESIDUAL), series(b, j, RESIDUAL), count)


@kernel
def orthogonalise(b: Block, whole: bool) -> Number:
    """Chooses the presamples that make the first q streams orthonormal, and the others orthogonal to them.

    If `whole`, leaves the others' inner products in GRAM. Returns the log-determinant of the data's covariance over
    sigma2.
    """
    p, q = orders(b)
    streams, stride, gram, presamples = stream_count(b), q + 2, region(b, GRAM), region(b, PRESAMPLES)
    set_polynomials(b)
    fill(presamples, number(b, 0.0), stride * q)
    for i in range(q):
        presamples[i * q + i] = 1.0
    alive = np.int64(0)
    for first in range(0, b.n + q, tile(b)):
        count = min(tile(b), b.n + q - first)
        if first and alive < q:
            alive = first_alive(b, LATENT)
        if alive == q and not whole:
            break
        for stream in range(alive, streams):
            set_latent(b, stream, first, count)
            set_residuals(b, stream, region(b, AR), count)
        add_gram(b, alive, first, count)
    log_determinant = number(b, 0.0)
    for j in range(p):
        log_determinant -= min(j + 1, b.n + q) * log(complement(b.theta[j]))
    for j in range(q):
        pivot = gram[j * stride + j]
        log_determinant += log(pivot)
        for i in range(j + 1, streams):
            ratio = gram[i * stride + j] / pivot
            for at in range(j + 1, i + 1):
                gram[i * stride + at] -= ratio * gram[at * stride + j]
            for at in range(j + 1):
                presamples[i * q + at] -= ratio * presamples[j * q + at]
        for at in range(j + 1):
            presamples[j * q + at] /= sqrt(pivot)
    return log_determinant
