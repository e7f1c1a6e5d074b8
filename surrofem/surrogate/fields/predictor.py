"""The fitted field model."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surrofem.surrogate.blocks import slices
from surrofem.surrogate.fields.field import Driver, Field
from surrofem.surrogate.fields.kernels import between, blocks
from surrofem.surrogate.fields.rational import divisor
from surrofem.surrogate.learner import Predictor
from surrofem.surrogate.scaling import Encoder

BLOCK_POINTS = 512


class ModePosterior(NamedTuple):
    coefficients: np.ndarray  # (points, modes)
    divisor: np.ndarray  # (points, 1)
    variance: np.ndarray  # (points, bands); no columns unless asked for


def driven(learned: Sequence[Field], chain: Sequence[Driver], inputs: np.ndarray) -> np.ndarray:
    """All the drivers at `inputs`."""
    found = posteriors(learned[: len(chain)], chain, inputs) if chain else []
    parts = (driver(field.values(*at[:2])) for driver, field, at in zip(chain, learned, found, strict=False))
    return np.hstack([inputs[:, :0], *parts])


def posteriors(
    learned: Sequence[Field], chain: Sequence[Driver], inputs: np.ndarray, spread: bool = False
) -> list[ModePosterior]:
    """Each field at `inputs`. The first fields feed the drivers of `chain`, one each."""
    parts: list[list[ModePosterior]] = [[] for _ in learned]
    centres = learned[0].process.inputs
    for block in blocks(len(inputs), centres):
        some = inputs[block]
        fixed, drivers, nothing = between(some, centres), some[:, :0], some[:, :0]
        for place, (field, part) in enumerate(zip(learned, parts, strict=True)):
            own = drivers[:, : field.process.drivers.shape[1]]
            covariance = field.process.covariance(fixed, own)
            variance = field.process.variance(covariance, some, own) if spread else nothing
            part.append(ModePosterior(field.process.mean(covariance), divisor(field.denominator, some), variance))
            if place < len(chain):
                drivers = np.hstack([drivers, chain[place](field.values(*part[-1][:2]))])
    return [ModePosterior(*map(np.concatenate, zip(*part, strict=True))) for part in parts]


@dataclass(frozen=True, eq=False)
class FieldPredictor(Predictor):
    """Responses as reductions of predicted fields. Those that reduce no usable field have `scalars` of their own."""

    responses: tuple[str, ...]
    encoder: Encoder
    learned: tuple[Field, ...]
    driver: Driver | None
    scalars: dict[str, Predictor]
    notes: tuple[str, ...] = ()
    further: tuple[Driver, ...] = ()  # of the second field and on, as `driver` is of the first

    @property
    def _chain(self) -> tuple[Driver, ...]:
        return () if self.driver is None else (self.driver, *self.further)

    @property
    def reduces(self) -> bool:
        """True if some response comes from a field."""
        return len(self.scalars) < len(self.responses)

    def predict(self, points: np.ndarray) -> np.ndarray:
        result = np.empty((len(points), len(self.responses)))
        for rows, field, at in self._posteriors(points, spread=False):
            for name, (value,) in field.responses(at.coefficients, at.divisor).items():
                result[rows, self.responses.index(name)] = value
        for name, scalar in self.scalars.items():
            result[:, self.responses.index(name)] = scalar.predict(points)[:, 0]
        return result

    def interval(self, points: np.ndarray) -> np.ndarray | None:
        result = np.empty((3, len(points), len(self.responses)))
        for rows, field, at in self._posteriors(points, spread=True):
            for name, (value, deviation) in field.responses(*at).items():
                half, least = field.reach[name] * deviation, -np.inf if field.kinds[name] in ("max", "min") else 0
                result[:, rows, self.responses.index(name)] = value, np.maximum(value - half, least), value + half
        for name, scalar in self.scalars.items():
            if (ends := scalar.interval(points)) is None:
                return None
            result[..., self.responses.index(name)] = ends[..., 0]
        return result

    def fields(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Each learned field, without its interval."""
        found = self.field_intervals(points, [one.name for one in self.learned])
        return {name: values[0] for name, values in found.items()}

    def field_intervals(self, points: np.ndarray, names: Collection[str]) -> dict[str, np.ndarray]:
        """These fields and their 95 % intervals, (3, rows, ...) as the simulator gives them, 0 outside their masks."""
        if not self.learned or not names:
            return {}
        inputs = self.encoder(points)
        found, drivers = posteriors(self.learned, self._chain, inputs, True), driven(self.learned, self._chain, inputs)
        pairs = zip(self.learned, found, strict=True)
        return {one.name: one.whole(*at, inputs, drivers) for one, at in pairs if one.name in names}

    def describe(self) -> str:
        parts = [f"field model of {', '.join(field.name for field in self.learned)}"] if self.reduces else []
        parts += [f"{name}: {scalar.describe()}" for name, scalar in self.scalars.items()]
        return "; ".join([*parts, *self.notes])

    def _posteriors(self, points: np.ndarray, spread: bool) -> Iterator[tuple[slice, Field, ModePosterior]]:
        """The fields that give responses, a block of points at a time."""
        needed = tuple(one for place, one in enumerate(self.learned) if one.kinds or place <= len(self.further))
        for rows in slices(len(points) if self.reduces else 0, BLOCK_POINTS):
            found = posteriors(needed, self._chain, self.encoder(points[rows]), spread)
            yield from ((rows, field, at) for field, at in zip(needed, found, strict=True) if field.kinds)
