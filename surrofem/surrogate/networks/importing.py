"""Published weights as a surrogate. docs/models.md describes the JSON form."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from surrofem.core.errors import InputError, blame, suggest
from surrofem.core.factors import Factor, Space
from surrofem.core.files import read_text
from surrofem.core.names import fold
from surrofem.core.schema import Section, parse
from surrofem.surrogate.model import MOST_EXAMPLES, Surrogate
from surrofem.surrogate.networks.activations import Activation
from surrofem.surrogate.networks.cascade import CascadeNetwork
from surrofem.surrogate.networks.mlp import PerceptronNetwork
from surrofem.surrogate.networks.network import Layered
from surrofem.surrogate.region.extrapolation import Ranges
from surrofem.surrogate.scaling import Encoder, Scaling
from surrofem.surrogate.training import points_of

MOST_BYTES = 50e6
_NOTE = "The weights were imported without data, so there is no interval, and extrapolation goes by the stated ranges."


class Input(Section):
    """(value - centre) / spread. A category's value is its place in `codes`, or whether it is at `level`."""

    factor: str
    level: str | None = None
    codes: dict[str, float] | None = None
    centre: float = 0.0
    spread: float = Field(default=1.0, gt=0)


class NetworkOutput(Section):
    """The response is centre + spread * the last layer's neuron."""

    response: str = Field(min_length=1)
    unit: str = ""
    centre: float = 0.0
    spread: float = Field(default=1.0, gt=0)


class Layer(Section):
    """`weights` has a row for each neuron."""

    activation: Activation
    weights: list[list[float]] = Field(min_length=1)
    biases: list[float]


class PublishedNetwork(Section):
    kind: Literal["mlp", "cascade"] = "mlp"
    layers: list[Layer] = Field(min_length=1, max_length=200)
    outputs: list[NetworkOutput]


class Publication(Section):
    notes: tuple[str, ...] = ()
    factors: dict[str, Factor] = Field(min_length=1, max_length=1000)
    inputs: list[Input] = Field(min_length=1)
    networks: list[PublishedNetwork] = Field(min_length=1)


def import_network(source: Path | str | Mapping[str, Any]) -> Surrogate:
    """The surrogate that a JSON file, or the same content as a dictionary, describes."""
    if isinstance(source, Mapping):
        return _surrogate(parse(Publication, source))
    with blame(source):
        try:
            content = json.loads(read_text(Path(source), MOST_BYTES), object_pairs_hook=_unrepeated)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}, column {error.colno}: this is not JSON: {error.msg}.") from None
        except RecursionError:
            raise InputError("the JSON is nested far deeper than a network's description.") from None
        return _surrogate(parse(Publication, content))


def _unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise InputError(f"the key '{repeated[0]}' is given twice in one object.")
    return dict(pairs)


def _surrogate(content: Publication) -> Surrogate:
    space, outputs = Space(content.factors), [output for network in content.networks for output in network.outputs]
    names = [*space, *(output.response for output in outputs)]
    if len(set(map(fold, names))) < len(names):
        twice = Counter(map(fold, names)).most_common(1)[0][0]
        raise InputError(f"two factors or responses are named '{twice}'.")
    columns = [_input(one, space, f"inputs[{at}]") for at, one in enumerate(content.inputs, 1)]
    factor, level, centre, spread = map(np.array, zip(*columns, strict=True))
    if unused := set(space) - {one.factor for one in content.inputs}:
        raise InputError(f"factors.{min(unused)}: no entry of inputs uses it.")
    encoder = Encoder(factor, level, Scaling(centre, spread))
    predictors = tuple(
        (tuple(output.response for output in one.outputs), _network(one, encoder, f"networks[{at}]"))
        for at, one in enumerate(content.networks, 1)
    )
    units = {output.response: output.unit for output in outputs}
    examples = points_of(space.from_unit(np.random.default_rng(0).random((MOST_EXAMPLES, len(space)))), space)
    half_widths = dict.fromkeys(units, np.nan)
    coverage: Any = Ranges(space)  # stands in for the coverage of runs
    return Surrogate(space, units, predictors, half_widths, (coverage,), examples, None, {}, (*content.notes, _NOTE))


def _input(one: Input, space: Space, where: str) -> tuple[int, int, float, float]:
    """The factor's number, the level's number or -1, and the centre and spread, as an `Encoder` has them."""
    if one.factor not in space:
        raise InputError(f"{where}: there is no factor '{one.factor}'; {suggest(one.factor, space)}")
    index, factor = list(space).index(one.factor), space[one.factor]
    if not factor.categorical:
        if one.level is not None or one.codes is not None:
            raise InputError(f"{where}: {one.factor} is a number, and takes neither level nor codes.")
        return index, -1, one.centre, one.spread
    levels = list(factor.levels or ())
    if (one.level is None) == (one.codes is None):
        raise InputError(f"{where}: {one.factor} is a category; give either codes for all its levels, or one level.")
    if one.level is not None:
        if one.level not in levels:
            raise InputError(f"{where}: {one.factor} has no level '{one.level}'; {suggest(one.level, levels)}")
        return index, levels.index(one.level), one.centre, one.spread
    if not one.codes or set(one.codes) != set(levels):
        raise InputError(f"{where}.codes: give a number for each of {', '.join(levels)}, and no other.")
    codes = np.array([one.codes[level] for level in levels])
    step = (codes[-1] - codes[0]) / (len(codes) - 1) if len(codes) > 1 else 1.0
    if not step or not np.allclose(np.diff(codes), step, rtol=1e-9, atol=0):
        raise InputError(
            f"{where}.codes: they must rise or fall in equal steps along the levels of {one.factor}; "
            "reorder the levels, or make the codes themselves the factor's levels."
        )
    return index, -1, (one.centre - codes[0]) / step, one.spread / step


def _network(published: PublishedNetwork, encoder: Encoder, where: str) -> Layered:
    width, layers, outputs = len(encoder.factor), published.layers, published.outputs
    for at, layer in enumerate(layers, 1):
        if wrong := [len(row) for row in layer.weights if len(row) != width]:
            raise InputError(
                f"{where}.layers[{at}].weights: each neuron needs a row of {width} weights, one for each input "
                f"of the layer, and a row has {wrong[0]}."
            )
        if len(layer.biases) != len(layer.weights):
            raise InputError(f"{where}.layers[{at}]: {len(layer.weights)} neurons have {len(layer.biases)} biases.")
        width = len(layer.biases) + (width if published.kind == "cascade" else 0)
    if len(outputs) != len(layers[-1].biases):
        raise InputError(f"{where}: the last layer has {len(layers[-1].biases)} neurons, for {len(outputs)} outputs.")
    return (CascadeNetwork if published.kind == "cascade" else PerceptronNetwork)(
        encoder,
        Scaling(np.array([one.centre for one in outputs]), np.array([one.spread for one in outputs])),
        tuple(np.array(layer.weights).T.copy() for layer in layers),
        tuple(np.array(layer.biases) for layer in layers),
        tuple(layer.activation for layer in layers),
    )
