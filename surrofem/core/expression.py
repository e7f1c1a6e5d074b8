"""Arithmetic and comparisons that users type, parsed and never passed to `eval`."""

import ast
import functools
import math
import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from surrofem.core.errors import InputError, suggest

MAX_LENGTH = 2000
MAX_DEPTH = 200
ROUND_OFF = 1e-15  # of each value in a constraint: the last two bits
_NUDGE = 1e-9

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_UNARY = {name: getattr(np, name) for name in ("abs", "sqrt", "exp", "log", "sin", "cos", "tan", "radians")}
_FOLDING = {"min": np.minimum, "max": np.maximum}
_COMPARISON = re.compile(r"(<=|>=|<|>)(?=(?:[^`]*`[^`]*`)*[^`]*$)")  # outside back quotes
_EQUALITY = re.compile(r"(?<![<>!=])==?(?![<>=])(?=(?:[^`]*`[^`]*`)*[^`]*$)")

Values = Any  # anything indexed by name: a data frame, or a mapping to numbers or arrays
_Node = Callable[[Values], Any]


class Expression:
    """A number, a name, or arithmetic on them, evaluated on whole columns at once.

    A name that is not an identifier goes in back quotes, unless it is the whole text. `known` lists the names
    that may appear; None allows any.
    """

    def __init__(self, text: str | float, known: Collection[str] | None = None) -> None:
        self.text = str(text)
        self.names: set[str] = set()
        self._known = None if known is None else tuple(known)
        if len(self.text) > MAX_LENGTH:
            raise InputError(f"an expression may have {MAX_LENGTH} characters, and this has {len(self.text)}.")
        self._root = self._name(text) if isinstance(text, str) and text in (known or ()) else self._parse()
        if not self.names and not np.isfinite(self({})):
            raise InputError(f"'{self.text}' is not a finite number.")

    def __call__(self, values: Values) -> Any:
        """The value: an array where the names' values are arrays, else a number."""
        with np.errstate(all="ignore"):
            return self._root(values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.text, self._known and tuple(self.names))

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def _parse(self) -> _Node:
        parts = self.text.split("`")
        if len(parts) % 2 == 0:
            raise InputError(f"'{self.text}' has a back quote that is not closed.")
        self._quoted = {f"_quoted{index}_": name for index, name in enumerate(parts[1::2])}
        parts[1::2] = self._quoted
        parts[::2] = [part.replace("^", "**").replace("\N{MINUS SIGN}", "-") for part in parts[::2]]
        try:
            return self._compile(ast.parse("".join(parts).strip(), mode="eval").body, 0)
        except (SyntaxError, RecursionError, MemoryError, OverflowError):
            raise self._not_arithmetic() from None

    def _compile(self, node: ast.expr, depth: int) -> _Node:
        if depth > MAX_DEPTH:
            raise InputError(f"an expression may nest {MAX_DEPTH} deep, and this one nests deeper.")
        function: Callable[..., Any]
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return functools.partial(_constant, float(value))
            case ast.Name(id="pi") if "pi" not in (self._known or ()):
                return functools.partial(_constant, math.pi)
            case ast.Name(id=name):
                return self._name(self._quoted.get(name, name))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                function, operands = _OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                function, operands = _OPERATORS[type(sign)], [operand]
            case ast.Call(ast.Name(id=name), [operand], []) if name in _UNARY:
                function, operands = _UNARY[name], [operand]
            case ast.Call(ast.Name(id=name), [_, _, *_] as operands, []) if name in _FOLDING:
                function = functools.partial(_fold, _FOLDING[name])
            case _:
                raise self._not_arithmetic()
        children = [self._compile(operand, depth + 1) for operand in operands]
        return lambda values: function(*(child(values) for child in children))

    def _name(self, name: str) -> _Node:
        if self._known is not None and name not in self._known:
            raise InputError(f"'{name}' is not the name of a number here; {suggest(name, self._known)}")
        self.names.add(name)
        return lambda values: np.asarray(values[name], dtype=float)

    def _not_arithmetic(self) -> InputError:
        functions = ", ".join([*_UNARY, *_FOLDING])
        return InputError(f"'{self.text}' is not arithmetic: use numbers, names, + - * / ** and {functions}.")


def _constant(number: float, values: Values) -> float:
    return number


def _fold(function: Callable[..., Any], *operands: Any) -> Any:
    return functools.reduce(function, operands)


class Excess(Expression):
    """By how much one comparison is met. `breach` says that it is not, as in `sag > 1`."""

    def __init__(self, text: str, known: Collection[str], breach: str) -> None:
        super().__init__(text, known)
        self.breach = breach


class Constraint:
    """An inequality such as `min_reaction_N >= 10` or `20 <= L2 - L1 <= 80`. `<` means the same as `<=`."""

    def __init__(self, text: str, known: Collection[str] | None = None) -> None:
        self.text = text
        parts = _COMPARISON.split(text.replace("≤", "<=").replace("≥", ">="))
        if len(parts) < 3 and len(equal := _EQUALITY.split(text)) == 2:
            raise InputError(f"'{text}' is not an inequality. {_in_place_of_equality(equal, known)}")
        if len(parts) < 3:
            raise InputError(f"'{text}' is not an inequality: compare two sides with <= or >=.")
        sides = [Expression(side.strip(), known) for side in parts[::2]]
        self.names = set().union(*(side.names for side in sides))
        self._pairs = [
            (left, right) if sign.startswith(">") else (right, left)
            for left, sign, right in zip(sides, parts[1::2], sides[1:], strict=False)
        ]

    def margin(self, values: Values) -> Any:
        """By how much the constraint is met, in its own units: negative where it is broken, NaN where unknown.

        A miss that is only round-off is 0, so that 0.2 + 0.1 <= 0.3 is met.
        """
        columns = {name: np.asarray(values[name], dtype=float) for name in self.names}
        with np.errstate(all="ignore"):
            return _fold(np.minimum, *(_excess(larger, smaller, columns) for larger, smaller in self._pairs))

    @property
    def excesses(self) -> list[Excess]:
        """For each comparison, the side that must be larger less the other."""

        def term(side: Expression) -> str:
            if side.text in side.names:
                return side.text if side.text.isidentifier() else f"`{side.text}`"
            return side.text if re.fullmatch(r"[\d.]+", side.text) else f"({side.text})"

        def breach(more: Expression, less: Expression) -> str:
            return f"{term(more)} < {term(less)}" if more.names else f"{term(less)} > {term(more)}"

        return [Excess(f"{term(more)} - {term(less)}", self.names, breach(more, less)) for more, less in self._pairs]

    def __repr__(self) -> str:
        return f"Constraint({self.text!r})"


def _excess(larger: Expression, smaller: Expression, columns: dict[str, np.ndarray]) -> Any:
    """`larger` less `smaller`, and 0 where round-off in the values could account for a shortfall."""
    more, less = larger(columns), smaller(columns)
    excess = np.subtract(more, less)
    if not (short := excess < 0).any():
        return excess
    size = abs(more) + abs(less)
    if not (short := short & (excess > -_NUDGE * sum(map(abs, columns.values()), size))).any():
        return excess
    slack = size
    for name, column in columns.items():
        nudged = columns | {name: column * (1 + _NUDGE)}
        slack = slack + np.nan_to_num(abs(larger(nudged) - smaller(nudged) - excess), posinf=0) / _NUDGE
    return np.where(short & (-excess <= ROUND_OFF * slack), 0.0, excess)[()]


def _in_place_of_equality(sides: list[str], known: Collection[str] | None) -> str:
    """What to write for an equality, which drawn points would never meet."""
    left, right = (side.strip() for side in sorted(sides, key=lambda side: not Expression(side, known).names))
    *others, last = shares = [term.strip() for term in left.split("+")]
    if others and not Expression(right, known).names and {one.strip("`") for one in shares} == Expression(left).names:
        rest = " - ".join([right, *others])
        return (
            f"For shares with a fixed sum, take {last} out of [factors], and write "
            f'"LOW <= {rest} <= HIGH" here, with its low and high. In every run, {last} is then {rest}.'
        )
    return (
        "Take one factor out of [factors] and work it out from the others, "
        f'or allow a band: "abs({left} - ({right})) <= TOLERANCE".'
    )
