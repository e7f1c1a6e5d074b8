"""Polynomials and networks written out: as equations to read, and as a Python module that needs only NumPy."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator

from surrofem.core.errors import InputError
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.models.polynomial import FittedSurface
from surrofem.surrogate.networks.network import Network
from surrofem.surrogate.writing.networks import write_network
from surrofem.surrogate.writing.notation import Listing, shifted, total
from surrofem.surrogate.writing.source import module_source

_MOST_CANCELLATION = 1e4  # of the ten digits printed, multiplying out may cost four


def equation(surrogate: Surrogate) -> str:
    """Lines from the factors to each response, in real units. A comparison counts as 1 if true, and else as 0."""
    blocks = [Listing(surrogate.space, surrogate.units).legend()]
    for responses, predictor in _writable(surrogate):
        listing = Listing(surrogate.space, surrogate.units)
        if isinstance(predictor, Network):
            write_network(listing, predictor, responses)
        else:
            _write_surface(listing, predictor, responses[0])
        blocks.append(listing.lines)
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def python_source(surrogate: Surrogate) -> str:
    """A module whose `predict(table)` takes the factors by name and returns the responses by name."""
    return module_source(surrogate.space, surrogate.units, list(_writable(surrogate)))


def _writable(surrogate: Surrogate) -> Iterator[tuple[tuple[str, ...], Network | FittedSurface]]:
    for responses, predictor in surrogate.predictors:
        if not isinstance(predictor, Network | FittedSurface):
            raise InputError(
                f"the model of {', '.join(responses)} has no equation; "
                "fit one with --model polynomial, mlp, cascade, lstm or anfis."
            )
        yield responses, predictor


def _write_surface(listing: Listing, surface: FittedSurface, response: str) -> None:
    """Multiplied out, except that a factor whose range is narrow beside its size is measured from its middle."""
    polynomial, coding = surface.polynomial, surface.coding
    degree = max(1, *map(len, surface.terms))
    origins = coding.centre * (abs(coding.centre) > coding.spread * _MOST_CANCELLATION ** (1 / degree))

    def expand(index: int, order: int) -> list[tuple[str, float]]:
        if not order:
            return [("", 1.0)]
        if polynomial.categorical[index]:
            return [(f"({listing.at_level(index, order)} - {listing.at_level(index, 0)})", 1.0)]
        value, offset = shifted(listing.factor(index), origins[index]), origins[index] - coding.centre[index]
        powers = ["", value, *(f"{value}^{power}" for power in range(2, order + 1))]
        scale = coding.spread[index] ** order
        return [
            (text, math.comb(order, power) * offset ** (order - power) / scale) for power, text in enumerate(powers)
        ]

    terms: dict[str, float] = defaultdict(float)
    for orders, coefficient in zip(polynomial.orders.tolist(), surface.coefficients, strict=True):
        for pieces in itertools.product(*itertools.starmap(expand, enumerate(orders))):
            texts, weights = zip(*pieces, strict=True)
            terms["*".join(filter(None, texts))] += coefficient * math.prod(weights)
    listing.result(response, total(terms.pop("", 0.0), terms.values(), terms))
