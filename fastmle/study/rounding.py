"""Figures as text, to the digits that mean something."""

import math


def _place(error: float) -> int:
    return math.floor(math.log10(error) + 0.0223)  # an error that would round to 10 moves up a place


def with_error(value: float, error: float) -> str:
    """0.9512(2) is 0.9512 with a Monte Carlo standard error of 0.0002."""
    if not (math.isfinite(value) and 1e-300 < error < math.inf):
        return plain(value)
    place = _place(error)
    digit, exponent = round(error / 10.0**place), max(math.floor(math.log10(max(abs(value), error))), place)
    if -6 <= place <= 0 and exponent < 5:
        return f"{value:z.{-place}f}({digit})"
    if exponent - place < 6:
        return f"{value / 10.0**exponent:z.{exponent - place}f}({digit})e{exponent}"
    return plain(value)


def plain(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:#.4g}".removesuffix(".") if value else "0"


def share(value: float, error: float) -> str:
    """Always a decimal of at least three places, to compare with the nominal level."""
    if not error > 0:
        return "-" if math.isnan(value) else f"{value:.3f}"
    places = max(3, -_place(error))
    return f"{value:.{places}f}({round(error * 10**places)})"


def exact_digits(values: set[float]) -> int:
    """For true values: six, unless that would merge two or turn one into a whole number, as it would 0.9999999."""
    rounded = {float(f"{each:.6g}") for each in values}
    if len(rounded) == len(values) and all(each % 1 or each in values for each in rounded):
        return 6
    return next(digits for digits in range(12, 18) if len({f"{each:.{digits}g}" for each in values}) == len(values))
