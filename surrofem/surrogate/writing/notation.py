"""The pieces that written equations are made of."""

from collections.abc import Iterable, Mapping

from surrofem.core.factors import Space


def number(value: float) -> str:
    return f"{value:.10g}"


def shifted(text: str, origin: float) -> str:
    digits = str(float(abs(origin))).removesuffix(".0")  # all of them: an origin may dwarf the range around it
    return f"({text} {'-' if origin > 0 else '+'} {digits})" if origin else text


def total(constant: float, weights: Iterable[float], terms: Iterable[str]) -> str:
    """For example `2 - 0.5*x`."""
    pairs = zip(weights, terms, strict=True)
    text = "".join(f" {'-' if weight < 0 else '+'} {number(abs(weight))}*{term}" for weight, term in pairs if weight)
    return text[3:] if not constant and text.startswith(" +") else number(constant) + text


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"[{name!r}]"


class Listing:
    """Lines of the form `name = expression`, whose own names keep clear of the user's."""

    def __init__(self, space: Space, units: Mapping[str, str]) -> None:
        self.space, self.units = space, units
        self.lines: list[str] = []
        self._names, self._taken = list(space), {*space, *units}

    def factor(self, index: int) -> str:
        """A factor's value; for a category, its level's number."""
        factor = self.space[self._names[index]]
        if not factor.categorical:
            return _quoted(self._names[index])
        numbers = range(factor.count or 0)
        return f"({total(0, numbers, (self.at_level(index, level) for level in numbers))})"

    def at_level(self, index: int, level: int) -> str:
        name = self._names[index]
        return f"({_quoted(name)} == {(self.space[name].levels or ())[level]!r})"

    def define(self, name: str, text: str) -> str:
        while name in self._taken:
            name += "_"
        self.lines.append(f"{name} = {text}")
        return name

    def define_all(self, stem: str, texts: Iterable[str]) -> list[str]:
        return [self.define(f"{stem}{at}", text) for at, text in enumerate(texts, 1)]

    def function(self, name: str, formula: str) -> str:
        if formula != f"{name}(z)" and (line := f"{name}(z) = {formula}") not in self.lines:
            self.lines.insert(0, line)
        return name

    def result(self, response: str, text: str) -> None:
        self.lines.append(f"{_quoted(response)} = {text}")

    def legend(self) -> list[str]:
        """The units, as comments."""
        units = {name: factor.unit for name, factor in self.space.items()} | dict(self.units)
        return [f"# {_quoted(name)} in {repr(unit)[1:-1]}" for name, unit in units.items() if unit]
