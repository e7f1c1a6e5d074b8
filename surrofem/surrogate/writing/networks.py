"""Networks as lines of arithmetic, one for each neuron."""

from collections.abc import Sequence

import numpy as np

from surrofem.surrogate.networks.activations import FORMULAS, linear
from surrofem.surrogate.networks.anfis import FuzzyNetwork
from surrofem.surrogate.networks.cascade import CascadeNetwork
from surrofem.surrogate.networks.lstm import LstmNetwork
from surrofem.surrogate.networks.network import Layered, Network
from surrofem.surrogate.writing.notation import Listing, number, shifted, total


def write_network(listing: Listing, network: Network, responses: Sequence[str]) -> None:
    encoder, inputs = network.encoder, []
    for at, (factor, level) in enumerate(zip(encoder.factor, encoder.level, strict=True)):
        value = shifted(
            listing.factor(factor) if level < 0 else listing.at_level(factor, level), encoder.scaling.centre[at]
        )
        spread = encoder.scaling.spread[at]
        inputs.append(listing.define(f"u{at + 1}", value if spread == 1 else f"{value}/{number(spread)}"))
    if isinstance(network, Layered):
        outputs = _layers(listing, network, inputs)
    elif isinstance(network, LstmNetwork):
        outputs = _steps(listing, network, inputs)
    else:
        assert isinstance(network, FuzzyNetwork)
        outputs = _rules(listing, network, inputs)
    for name, text, centre, spread in zip(
        responses, outputs, network.output.centre, network.output.spread, strict=True
    ):
        listing.result(name, text if (centre, spread) == (0, 1) else total(centre, [spread], [f"({text})"]))


def _sums(inputs: Sequence[str], weights: np.ndarray, biases: np.ndarray) -> list[str]:
    return [total(bias, column, inputs) for bias, column in zip(biases, weights.T, strict=True)]


def _layers(listing: Listing, network: Layered, inputs: list[str]) -> list[str]:
    layers = zip(network.weights, network.biases, network.functions, strict=True)
    for depth, (weights, biases, function) in enumerate(layers, 1):
        values, formula = _sums(inputs, weights, biases), FORMULAS[function]
        if "Z" in formula:
            values = listing.define_all(f"z{depth}_", values)
            layer = listing.define(f"Z{depth}", f"[{', '.join(values)}]")
            values = [formula.replace("Z", layer).replace("z", value) for value in values]
        elif function is not linear:
            values = [f"{listing.function(function.__name__, formula)}({value})" for value in values]
        if depth < len(network.weights):
            inputs = (inputs if isinstance(network, CascadeNetwork) else []) + listing.define_all(f"h{depth}_", values)
    return values


def _steps(listing: Listing, network: LstmNetwork, inputs: list[str]) -> list[str]:
    gate = listing.function("logistic", "1/(1 + exp(-z))")
    hidden: list[str] = []
    cells: list[str] = []
    for step, (value, entry) in enumerate(zip(inputs, network.entry, strict=True), 1):
        sums = _sums([value, *hidden], np.vstack([entry, network.recurrent[: len(hidden)]]), network.bias)
        admit, keep, show, candidate = np.reshape(sums, (4, -1))
        fresh = [f"{gate}({one})*tanh({other})" for one, other in zip(admit, candidate, strict=True)]
        if cells:
            fresh = [f"{gate}({one})*{cell} + {new}" for one, cell, new in zip(keep, cells, fresh, strict=True)]
        cells = listing.define_all(f"c{step}_", fresh)
        hidden = listing.define_all(f"h{step}_", [f"{gate}({a})*tanh({b})" for a, b in zip(show, cells, strict=True)])
    return _sums(hidden, network.readout, network.offset)


def _rules(listing: Listing, network: FuzzyNetwork, inputs: list[str]) -> list[str]:
    member = listing.function(network.membership, "exp(-z^2/2)" if network.membership == "gaussian" else "1/(1 + z^4)")
    products = [
        "*".join(
            f"{member}({shifted(u, centre)}/{number(width)})" for u, centre, width in zip(inputs, *rule, strict=True)
        )
        for rule in zip(network.centres, np.exp(network.log_widths), strict=True)
    ]
    firings = listing.define_all("w", products)
    rules = np.reshape(_sums(inputs, network.slopes, network.intercepts), (len(firings), -1))
    outputs = []
    for at, column in enumerate(rules.T, 1):
        pairs = zip(firings, listing.define_all(f"f{at}_", column), strict=True)
        outputs.append(f"({' + '.join(map('*'.join, pairs))})/({' + '.join(firings)})")
    return outputs
