"""The record that a bootstrap shares with `resample.percentiles`. This module does not load Numba."""

(
    RUN,  # the address of `pipeline.run`
    LAWS,
    LAW_WIDTH,
    LAW_COUNT,
    FIRSTS,  # by law: the index of its first resample
    RANKS,  # by the number of resamples with no estimate: the rank of the limits, from either end
    MOST_MISSING,
    LIMITS,  # (law, target, side); left as they are where too many estimates are missing
    RECORD_WORDS,
) = range(9)
