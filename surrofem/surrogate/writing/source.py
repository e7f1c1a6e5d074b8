"""Models as a Python module. Users' names enter it only as string literals."""

import inspect
import pprint
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from surrofem.core.factors import Space
from surrofem.surrogate.models.polynomial import FittedSurface
from surrofem.surrogate.networks.network import Network

_HEAD = '''"""A model written by surrofem. It gives no interval, and does not check the factors' ranges."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Transfer = Callable[[Any], Any]'''

_PREDICT = '''def predict(table):
    """Each response by name. `table`, a data frame or a dictionary, has each factor's values in real units."""
    columns = np.broadcast_arrays(*(column(name, table[name]) for name in FACTORS))
    points = np.stack(columns, axis=-1).reshape(-1, len(FACTORS))
    blocks = np.array_split(points, len(points) // 4096 + 1)
    results = {}
    for responses, evaluate, numbers in MODELS:
        values = np.concatenate([evaluate(block, **numbers) for block in blocks])
        results.update({name: values[:, at].reshape(columns[0].shape)[()] for at, name in enumerate(responses)})
    return results


def column(name, values):
    """Numbers as they are, and a category's levels by their number."""
    levels = FACTORS[name].get("levels", [None])
    if not isinstance(levels[0], str):
        return np.asarray(values, dtype=float)
    matches = np.asarray(values, dtype=str)[..., None] == np.array(levels)
    if not matches.any(axis=-1).all():
        unknown = np.asarray(values, dtype=str)[~matches.any(axis=-1)][0]
        raise ValueError(f"{name} is '{unknown}', and must be one of {', '.join(levels)}.")
    return matches.argmax(axis=-1).astype(float)'''

_SURFACE = '''def surface(points, centre, spread, categorical, orders, coefficients):
    """A term has a power of each coded number, and of each category a level's contrast with the first."""
    coded, values = (points - centre) / spread, np.zeros(len(points))
    for term, product in zip(orders, coefficients):
        for x, order, category in zip(coded.T, term, categorical):
            if order:
                product = product * ((x == order) - 1.0 * (x == 0) if category else x**order)
        values += product
    return values[:, None]'''

_NETWORK = '''\
def network(points, forward, functions, factor, level, centre, spread, arrays, output_centre, output_spread):
    """An input is a factor itself, or whether it is at a level."""
    x = (np.where(np.less(level, 0), points[:, factor], points[:, factor] == level) - centre) / spread
    return forward(x.T, [np.array(array) for array in arrays], functions)[0].T * output_spread + output_centre'''


class _Code(str):
    def __repr__(self) -> str:
        return str(self)


def module_source(
    space: Space, units: Mapping[str, str], predictors: Sequence[tuple[tuple[str, ...], Network | FittedSurface]]
) -> str:
    definitions: dict[str, str] = {}
    models = []
    for responses, predictor in predictors:
        if isinstance(predictor, Network):
            definitions["network"] = _NETWORK
            models.append((responses, _Code("network"), _network_numbers(predictor, definitions)))
        else:
            definitions["surface"] = _SURFACE
            models.append((responses, _Code("surface"), _surface_numbers(predictor)))
    factors = {name: factor.model_dump(exclude_defaults=True) for name, factor in space.items()}
    constants = [_constant("FACTORS", factors), _constant("UNITS", dict(units))]
    return "\n\n\n".join([_HEAD, *constants, _PREDICT, *definitions.values(), _constant("MODELS", models)]) + "\n"


def _constant(name: str, value: Any) -> str:
    return f"{name} = {pprint.pformat(value, width=110, compact=True, sort_dicts=False)}"


def _surface_numbers(surface: FittedSurface) -> dict[str, Any]:
    arrays = {
        "centre": surface.coding.centre,
        "spread": surface.coding.spread,
        "categorical": surface.polynomial.categorical,
        "orders": surface.polynomial.orders,
        "coefficients": surface.coefficients,
    }
    return {name: array.tolist() for name, array in arrays.items()}


def _network_numbers(network: Network, definitions: dict[str, str]) -> dict[str, Any]:
    arrays = {
        "factor": network.encoder.factor,
        "level": network.encoder.level,
        "centre": network.encoder.scaling.centre,
        "spread": network.encoder.scaling.spread,
        "output_centre": network.output.centre,
        "output_spread": network.output.spread,
    }
    return {
        "forward": _copy(network.forward, definitions),
        "functions": [_copy(function, definitions) for function in network.functions],
        **{name: array.tolist() for name, array in arrays.items()},
        "arrays": [array.tolist() for array in network.arrays],
    }


def _copy(function: Callable[..., Any], definitions: dict[str, str]) -> _Code:
    """Define a function of ours, and those that it calls, by their own source. Returns its name in the module."""
    name = function.__qualname__.replace("Network.", "_").lower()
    source = textwrap.dedent(inspect.getsource(function)).removeprefix("@staticmethod\n")
    definitions[name] = source.replace(f"def {function.__name__}(", f"def {name}(", 1).rstrip()
    for called in filter(inspect.isfunction, inspect.getclosurevars(function).globals.values()):
        if called is not function:  # as np.tanh looks to be, inside tanh
            _copy(called, definitions)
    return _Code(name)
