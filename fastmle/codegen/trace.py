"""Runs a user's NumPy function on symbolic values, and returns the graph of what it computed."""

import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastmle.codegen import special
from fastmle.codegen.graph import CONDITIONS, ONE, Node, apply, as_number, const, factors


class TraceError(TypeError):
    """A function did something that cannot be compiled."""


def _truth(node: Node) -> Node:
    return node if node.op in CONDITIONS else apply("not", apply("equal", node, 0))


def _power(base: Node, exponent: Node) -> Node:
    if exponent.op == "const" and abs(exponent.value) <= 16 and 2 * exponent.value == round(2 * exponent.value):
        whole, half = divmod(round(2 * abs(exponent.value)), 2)
        result = math.prod([base] * whole, start=apply("sqrt", base) if half else ONE)
        return 1 / result if exponent.value < 0 else result
    if exponent.op == "const" and exponent.value.is_integer():
        size = _real_power(apply("abs", base), exponent)
        return apply("where", base < 0, -size, size) if exponent.value % 2 else size
    return _real_power(base, exponent)


def _real_power(base: Node, exponent: Node) -> Node:
    power = apply("exp", exponent * apply("log", base))
    # A distance can be exactly 0, as at a start on the median, where the derivatives would be 0 * inf.
    powers = factors(base, lambda each: not each.row)
    if any(each.row and count > 0 and (each.op == "abs" or count % 2 == 0) for each, count in powers.items()):
        return apply("where", apply("equal", base, 0), apply("where", exponent > 0, 0, math.nan), power)
    return power


def _hypot(a: Node, b: Node) -> Node:
    size = apply("abs", a) + apply("abs", b)
    return apply("where", size > 0, size * apply("sqrt", (a / size) * (a / size) + (b / size) * (b / size)), size)


def _times_log(op: str) -> Callable[[Node, Node], Node]:
    # The guard sits inside the factor, so that x * log(parameter) stays a product of the two.
    def times_log(a: Node, b: Node) -> Node:
        return apply("where", apply("equal", a, 0), 0, a * apply(op, b)) if b.row else a * apply(op, b)

    return times_log


def _primitive(op: str) -> Callable[..., Node]:
    if op in ("add", "sub", "mul", "div", "less", "less_equal", "equal"):
        return lambda a, b: apply(op, a, b)
    return lambda a: apply(op, a)


def _log_sum(a: Node, b: Node) -> Node:
    if b.op == "const":
        a, b = b, a
    if a.op == "const":
        return a + apply("softplus", b - a)
    return apply("where", a < b, b + apply("softplus", a - b), a + apply("softplus", b - a))


_SAME_NAME = "add exp expm1 log log1p sqrt floor sin cos arctan less less_equal equal expit log_ndtr".split()  # noqa: SIM905
_RENAMED = {"subtract": "sub", "multiply": "mul", "divide": "div", "negative": "neg", "absolute": "abs", "fabs": "abs"}

# By the name of the NumPy or SciPy ufunc, so that SciPy need not be imported.
FUNCTIONS: dict[str, Callable[..., Node]] = {
    **{name: _primitive(name) for name in _SAME_NAME},
    **{name: _primitive(op) for name, op in _RENAMED.items()},
    "positive": lambda a: a,
    "power": _power,
    "float_power": _power,
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "log2": lambda a: apply("log", a) / math.log(2),
    "log10": lambda a: apply("log", a) / math.log(10),
    "exp2": lambda a: apply("exp", a * math.log(2)),
    "tan": lambda a: apply("sin", a) / apply("cos", a),
    "sinh": special.sinh,
    "cosh": lambda a: (apply("exp", a) + apply("exp", -a)) / 2,
    "tanh": special.tanh,
    "arcsin": special.arcsin,
    "arccos": lambda a: math.pi / 2 - special.arcsin(a),
    "arcsinh": special.arcsinh,
    "arctanh": lambda a: (apply("log1p", a) - apply("log1p", -a)) / 2,
    "hypot": _hypot,
    "sign": lambda a: apply("where", a > 0, 1, apply("where", a < 0, -1, 0)),
    "minimum": lambda a, b: apply("where", a < b, a, b),
    "maximum": lambda a, b: apply("where", a < b, b, a),
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: apply("less_equal", b, a),
    "not_equal": lambda a, b: apply("not", apply("equal", a, b)),
    "logaddexp": _log_sum,
    "gammaln": _primitive("lgamma"),
    "loggamma": _primitive("lgamma"),
    "gamma": lambda a: apply("exp", apply("lgamma", a)),
    "betaln": special.log_beta,
    "beta": lambda a, b: apply("exp", special.log_beta(a, b)),
    "xlogy": _times_log("log"),
    "xlog1py": _times_log("log1p"),
    "logit": lambda a: apply("log", a) - apply("log1p", -a),
    "log_expit": lambda a: -apply("softplus", -a),
    "ndtr": lambda a: apply("exp", apply("log_ndtr", a)),
    "ndtri": _primitive("ndtri"),
    "erf": special.erf,
    "erfc": special.erfc,
    "gammainc": lambda a, x: -apply("expm1", special.log_gamma_tail(a, x)),
    "gammaincc": lambda a, x: apply("exp", special.log_gamma_tail(a, x)),
    "binom": lambda n, k: apply("exp", -(special.log_beta(n - k + 1, k + 1) + apply("log1p", n))),
}
_LOGICAL = {
    **dict.fromkeys(("logical_and", "bitwise_and"), "and"),
    **dict.fromkeys(("logical_or", "bitwise_or"), "or"),
    **dict.fromkeys(("logical_not", "invert"), "not"),
}


def _unsupported(name: str) -> TraceError:
    return TraceError(
        f"{name} is not supported in a traced function. Write it with arithmetic, np.where and these functions of "
        f"NumPy and scipy.special: {', '.join(sorted(FUNCTIONS))}"
    )


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for an array while a function is traced."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or options.keys() - {"out"}:
            raise _unsupported(f"{name}.{method} with options {sorted(options)}" if options else f"{name}.{method}")
        if any(np.ndim(each) for each in inputs if not isinstance(each, Traced)):
            boxed = [_boxed(each) if isinstance(each, Traced) else each for each in inputs]
            return np.frompyfunc(ufunc, len(inputs), 1)(*boxed)
        if name in _LOGICAL:
            return Traced(apply(_LOGICAL[name], *(_truth(to_node(each)) for each in inputs)))
        if name not in FUNCTIONS:
            raise _unsupported(name)
        # `out` comes from `+=` and the like, which may simply rebind the name.
        return Traced(FUNCTIONS[name](*(as_number(to_node(each)) for each in inputs)))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        name = function.__name__
        if name == "where":
            condition, yes, no = map(to_node, arguments)
            return Traced(apply("where", _truth(condition), as_number(yes), as_number(no)))
        if name == "clip":
            return self.clip(*arguments[1:], **options)
        if name in ("zeros_like", "ones_like"):
            return float(name == "ones_like")
        if name in ("mean", "sum", "std", "var", "min", "max", "median", "quantile", "amin", "amax"):
            return getattr(self, name.removeprefix("a"))(*arguments[1:], **options)
        raise _unsupported(f"np.{name}")

    def __getattr__(self, name: str) -> Any:
        # NumPy applies a ufunc to an array of objects, such as a vector parameter, through the method of its name.
        if name in FUNCTIONS:
            return lambda *others: Traced(FUNCTIONS[name](self.node, *map(to_node, others)))
        raise AttributeError(f"a traced value has no attribute {name!r}; use NumPy's functions on it")

    def __bool__(self) -> bool:
        raise TraceError(
            "a traced function cannot use Python's `if`, `and`, `or`, `min` or `max` on data or parameters, nor "
            "scipy.stats, which does; use np.where(condition, a, b), & and |, np.minimum and np.maximum"
        )

    def __float__(self) -> float:
        raise TraceError(
            "a traced value cannot become a Python number, as the `math` module, float() and np.asarray need; "
            "use NumPy's and scipy.special's ufuncs, such as np.log, and gammaln(x + 1) for a log-factorial"
        )

    def __index__(self) -> int:
        return int(float(self))

    def __len__(self) -> int:
        raise TraceError("a traced sample has no len(); use x.size")

    def clip(self, low: Any = None, high: Any = None) -> Any:
        raised = self if low is None else np.maximum(self, low)
        return raised if high is None else np.minimum(raised, high)

    # Summaries of a sample, for `start` and `mle`. They honour weights.

    def _summary(self, name: str, axis: int | None, value: Any = None) -> "Traced":
        if axis not in (None, 0, -1):
            raise _unsupported(f"{name} along axis {axis}")
        return Traced(apply(f"sample_{name}", as_number(self.node), value=value))

    @property
    def size(self) -> "Traced":
        return Traced(ONE).sum()

    def sum(self, axis: int | None = None) -> "Traced":
        return self._summary("sum", axis)

    @property
    def events(self) -> "Traced":
        return Traced(ONE).event_sum()

    def event_sum(self) -> "Traced":
        """Over the observations that are not censored."""
        return self._summary("event_sum", None)

    def mean(self, axis: int | None = None) -> Any:
        return self.sum(axis) / self.size

    def std(self, axis: int | None = None, ddof: int = 0) -> Any:
        return self._summary("std", axis) * np.sqrt(self.size / (self.size - ddof))

    def var(self, axis: int | None = None, ddof: int = 0) -> Any:
        return self.std(axis, ddof) ** 2

    def min(self, axis: int | None = None) -> "Traced":
        return self._summary("min", axis)

    def max(self, axis: int | None = None) -> "Traced":
        return self._summary("max", axis)

    def quantile(self, q: float, axis: int | None = None) -> "Traced":
        return self._summary("quantile", axis, float(q))

    def median(self, axis: int | None = None) -> "Traced":
        return self.quantile(0.5, axis)


def to_node(value: Any) -> Node:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, Traced):
        return value.node
    if isinstance(value, numbers.Real | np.bool_):
        return const(float(value))
    raise TraceError(f"a traced function must give one number, not {type(value).__name__}")


def to_number(value: Any) -> Node:
    return as_number(to_node(value))


def traceable(build: Callable[..., Node]) -> Callable[..., Any]:
    """A function of nodes, as one that a traced function can call."""
    return lambda *arguments: Traced(build(*map(to_number, arguments)))


def call_by_name(function: Callable[..., Any], values: Mapping[str, Any], *leading: Node) -> Any:
    """Calls the function on the leading nodes, then on those of the named values that it asks for."""
    asked = list(inspect.signature(function).parameters.values())[len(leading) :]
    takes_all = any(each.kind is each.VAR_KEYWORD for each in asked)
    for each in asked:
        if each.name not in values and each.default is each.empty and each.kind is not each.VAR_KEYWORD:
            name = getattr(function, "__name__", "the function")
            raise ValueError(f"{name} takes {each.name!r}, which is not a parameter; they are {', '.join(values)}")
    chosen = values if takes_all else {each.name: values[each.name] for each in asked if each.name in values}
    return function(*map(Traced, leading), **chosen)


def _boxed(value: Traced) -> np.ndarray:
    box = np.empty((), object)
    box[()] = value
    return box
