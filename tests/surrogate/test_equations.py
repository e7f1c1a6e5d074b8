import json
import math
import re

import numpy as np
import pandas as pd
import pytest

from surrofem.cli import equations as commands
from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.study.cases import CASES
from surrofem.surrogate.equations import equation, python_source
from surrofem.surrogate.learner import Training
from surrofem.surrogate.model import Surrogate, load_model
from surrofem.surrogate.networks.activations import ACTIVATIONS
from surrofem.surrogate.networks.importing import import_network
from surrofem.surrogate.registry import make_learner
from surrofem.surrogate.training import points_of

SPIF = CASES / "spif-pillow" / "networks.json"
FACTORS = [Factor(low=10.0, high=20.0, unit="mm"), Factor(low=1e6, high=1e6 + 1), Factor(levels=("a", "b", "c"))]


def surrogate(kind, options, names=("speed", "u1", "scheme", "y", "h1_1"), factors=FACTORS):
    """A model of two responses, and a fresh table."""
    space, rng = Space(dict(zip(names, factors, strict=False))), np.random.default_rng(0)
    x = points_of(space.from_unit(rng.random((40, 3))), space)
    y = np.column_stack([np.sin(x[:, 0] / 4) + x[:, 2] * (x[:, 1] - 1e6), x[:, 0] * x[:, 2]])
    if kind not in ("polynomial", "svr"):
        options = {"epochs": 4, "restarts": 1} | options
    learner = make_learner(kind, options)
    groups = [slice(0, 2)] if learner.joint else [slice(0, 1), slice(1, 2)]
    predictors = [(names[3:][g], learner.fit(Training(space, names[3:][g], x, y[:, g]), rng)) for g in groups]
    model = Surrogate(space, dict.fromkeys(names[3:], names[0]), tuple(predictors), {}, (), x, None, {})
    return model, space.from_unit(rng.random((6, 3)))


def run_source(model, table):
    module = {}
    exec(python_source(model), module)
    return np.column_stack(list(module["predict"](table).values()))


def run_equation(model, row):
    text = re.sub(r"(?m)^(\w+)\(z\) =", r"\1 = lambda z:", equation(model).replace("^", "**"))
    values = {"exp": np.exp, "tanh": np.tanh, "array": np.array, **row}
    exec(re.sub(r"= (\[.*\])", r"= array(\1)", text), values)
    return [values[name] for name in model.responses]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("polynomial", {}),
        ("polynomial", {"terms": "cubic"}),
        ("polynomial", {"terms": ["speed^3*scheme"]}),
        *(("mlp", {"activation": name, "hidden": [4, 3], "outputs": "joint"}) for name in ACTIVATIONS),
        ("mlp", {"encoding": "ordinal", "scaling": "standard"}),
        ("cascade", {"encoding": "dummy"}),
        ("lstm", {"outputs": "joint"}),
        ("anfis", {"outputs": "joint"}),
        ("anfis", {"membership": "bell"}),
    ],
)
def test_the_source_and_the_equation_give_the_models_values(kind, options):
    model, table = surrogate(kind, options)
    wanted = model.values(points_of(table, model.space))
    np.testing.assert_allclose(run_source(model, table), wanted, rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose([run_equation(model, row) for row in table.to_dict("records")], wanted, atol=1e-5)


def test_a_polynomial_reads_in_real_units():
    space, x = Space({"v": FACTORS[0]}), np.linspace(10, 20, 7)[:, None]
    surface = make_learner("polynomial").fit(Training(space, ("y",), x, 3 - 2 * x + x**2 / 4), np.random.default_rng(0))
    model = Surrogate(space, {"y": ""}, ((("y",), surface),), {}, (), x, None, {})
    assert equation(model) == "# v in mm\n\ny = 3 - 2*v + 0.25*v^2"


@pytest.mark.parametrize("kind", ["polynomial", "mlp"])
def test_names_stay_text(kind):
    names = ('feed "fast"\n(µm)', "lambda", "it's \\", "np", '"""')
    model, table = surrogate(kind, {}, names, [*FACTORS[:2], Factor(levels=("'", '"', "{x}\n"))])
    np.testing.assert_allclose(run_source(model, table), model.values(points_of(table, model.space)), atol=1e-11)
    assert all(line.startswith("#") or " = " in line for line in equation(model).splitlines() if line)
    with pytest.raises(ValueError, match="is 'd', and must be one of"):
        run_source(model, table.assign(**{names[2]: "d"}))


@pytest.mark.parametrize("write", [equation, python_source])
def test_other_models_are_refused(write):
    with pytest.raises(InputError, match="the model of y has no equation"):
        write(surrogate("svr", {})[0])


def test_the_published_networks_follow_the_printed_formula():
    model = import_network(SPIF)
    rows = [["copper", "hemispherical", 1.55, 0.19, 4.0], ["steel", "flat", 3.0, 1.0, 1.0]]
    table = pd.DataFrame([*rows, ["steel", "flat", 3.01, 1.0, 1.0]], columns=list(model.space))
    found = model.predict(table)
    for network, function in zip(
        json.loads(SPIF.read_text(encoding="utf-8"))["networks"], [math.tanh, math.exp], strict=True
    ):
        (hidden, last), name = network["layers"], network["outputs"][0]["response"]
        for at, x in enumerate([[0.6, 1, 0.5, 0.1, 0.75], [0, 0, 1, 1, 0]]):
            h = [function(b + np.dot(row, x)) for row, b in zip(hidden["weights"], hidden["biases"], strict=True)]
            y = last["biases"][0] + np.dot(last["weights"][0], h) / (sum(h) if function is math.exp else 1)
            assert found[f"{name}_predicted"][at] == pytest.approx(y, rel=1e-12)
    assert found["extrapolated"].tolist() == [False, False, True]
    assert found.filter(regex="_(low|high)$").isna().all(axis=None)
    assert model.predictors[0][1].initial_weights is None


def small(**changes):
    layers = [
        {"activation": "poslin", "weights": [[1, 2, 3]], "biases": [0.5]},
        {"activation": "linear", "weights": [[0, 1, 0, 10]], "biases": [1]},
    ]
    return {
        "factors": {"x": {"low": 0, "high": 4}, "tool": {"levels": ["a", "b"]}},
        "inputs": [
            {"factor": "x", "centre": 2, "spread": 2},
            {"factor": "tool", "codes": {"a": 5, "b": 3}},
            {"factor": "tool", "level": "b"},
        ],
        "networks": [{"kind": "cascade", "layers": layers, "outputs": [{"response": "y", "centre": 7, "spread": 2}]}],
    } | changes


def test_an_imported_cascade_with_codes_and_scaling():
    model, row = import_network(small()), {"x": 3, "tool": "b"}
    wanted = 7 + 2 * (1 + 3 + 10 * (0.5 + 0.5 + 2 * 3 + 3))
    assert model.predict(pd.DataFrame([row]))["y_predicted"][0] == pytest.approx(wanted)
    assert run_equation(model, row) == pytest.approx([wanted]) and run_source(model, row) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{,", "line 1, column 2: this is not JSON"),
        ('{"notes": [], "notes": []}', "'notes' is given twice"),
        (json.dumps(small(input=[])), "did you mean 'inputs'"),
        (json.dumps(small(inputs=[{"factor": "x"}])), "factors.tool: no entry"),
        (json.dumps(small(inputs=[{"factor": "tool"}])), r"inputs\[1\]: tool is a category"),
        (json.dumps(small(inputs=small()["inputs"][:2])), r"layers\[1\].weights: each neuron needs a row of 2"),
        (json.dumps(small()).replace("0.5", "NaN"), "finite"),
        (json.dumps(small()).replace('"a": 5', '"a": 3'), "equal steps"),
        (json.dumps(small()).replace('"y"', '"x"'), "named 'x'"),
    ],
)
def test_a_faulty_description_is_refused_by_place(tmp_path, text, message):
    (tmp_path / "w.json").write_text(text)
    with pytest.raises(InputError, match=f"w.json: .*{message}"):
        import_network(tmp_path / "w.json")


def test_the_commands_import_and_export(tmp_path, capsys):
    commands.import_weights(SPIF, tmp_path / "m.sfm")
    commands.equation(tmp_path / "m.sfm")
    assert "pillow_effect = -4.4799 + 4.8997*h1_1" in capsys.readouterr().out
    commands.equation(tmp_path / "m.sfm", tmp_path / "m.py")
    assert (tmp_path / "m.py").read_text(encoding="utf-8") == python_source(load_model(tmp_path / "m.sfm"))
