import numpy as np
import pytest

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.surrogate.learner import Training
from surrofem.surrogate.networks import objective as objectives
from surrofem.surrogate.networks.activations import ACTIVATIONS
from surrofem.surrogate.networks.training import held_rows
from surrofem.surrogate.registry import make_learner
from surrofem.surrogate.scaling import Scaling

KINDS = ["mlp", "cascade", "lstm", "anfis"]
SPACE = Space({name: Factor(low=0.0, high=1.0) for name in "abc"})
FRESH = np.random.default_rng(1).random((500, 3))


def truth(x):
    return np.column_stack([100 + np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2], x[:, 0] - x[:, 1] ** 2])


def table(rows, noise=0.0, outputs=1):
    rng = np.random.default_rng(0)
    x = rng.random((rows, 3))
    return Training(SPACE, ("y", "z")[:outputs], x, (truth(x) + noise * rng.normal(size=(rows, 2)))[:, :outputs])


def fitted(kind, data, **options):
    return make_learner(kind, {"restarts": 1} | options).fit(data, np.random.default_rng(0))


def error(network):
    found = network.predict(FRESH)
    wanted = truth(FRESH)[:, : found.shape[1]]
    return (np.sqrt(np.mean((found - wanted) ** 2, axis=0)) / wanted.std(axis=0)).max()


@pytest.mark.parametrize("training", ["lm", "bfgs", "gd"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_method_trains_every_network_on_two_outputs(kind, training):
    assert error(fitted(kind, table(80, outputs=2), training=training)) < (0.1 if training == "gd" else 0.05)


def check_derivatives(kind, loss, **options):
    """Of two networks side by side, one of which has fewer rows."""
    data, rng, learner = table(20, outputs=2), np.random.default_rng(0), make_learner(kind, options)
    starts, targets = [learner.start(data.points, 2, rng) for _ in range(2)], Scaling.of(data.targets)(data.targets)
    network = learner.network(learner.encoder(data), None, starts[0].arrays, starts[0].arrays)
    rows = objectives.Rows.of([(data.points, targets), (data.points[:13], targets[:13])])
    objective = objectives.Loss(network, starts, rows, rows, loss)
    objective.decay[:] = 0.3, 0.1
    weights, direction = rng.normal(size=(2, *objective.first.shape)) * 0.5
    slope = (objective.value(weights + 1e-7 * direction) - objective.value(weights - 1e-7 * direction)) / 2e-7
    jacobian, errors = objective.whole_jacobian(weights, rows)
    half = np.vecdot(jacobian, errors[:, None]) + objective.pull(weights)
    for gradient in (objective.gradient(weights), 2 * half):
        assert np.vecdot(gradient, direction) == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize("loss", objectives.LOSSES)
@pytest.mark.parametrize("kind", KINDS)
def test_derivatives_taken_in_blocks_match_differences(kind, loss, monkeypatch):
    monkeypatch.setattr(objectives, "_BLOCK", 2000)
    check_derivatives(kind, loss)


def test_the_derivatives_of_bell_memberships_match_differences():
    check_derivatives("anfis", "squared", membership="bell")


@pytest.mark.parametrize("holdout", [0, 0.2])
@pytest.mark.parametrize("training", ["lm", "bfgs", "gd"])
@pytest.mark.parametrize("kind", KINDS)
def test_networks_trained_side_by_side_are_those_trained_alone(kind, training, holdout):
    sets = [table(rows, noise=0.1) for rows in (30, 26, 5, 28)]
    learner = make_learner(kind, {"training": training, "holdout": holdout, "restarts": 2, "epochs": 26, "patience": 3})
    rng = np.random.default_rng(0)
    for data, network in zip(sets, learner.fit_each(sets, np.random.default_rng(0)), strict=True):
        np.testing.assert_allclose(network.predict(FRESH), learner.fit(data, rng).predict(FRESH), atol=1e-3)


def test_a_linear_network_reaches_least_squares():
    data = table(30, noise=0.1)
    network = fitted("mlp", data, hidden=[], decay=0, holdout=0)
    line = np.linalg.lstsq(np.column_stack([np.ones(30), data.points]), data.targets)[0]
    np.testing.assert_allclose(network.predict(FRESH), line[0] + FRESH @ line[1:], atol=1e-7)


def test_the_lstm_is_torchs_own_on_a_sequence_of_one_factor_a_step():
    torch = pytest.importorskip("torch")
    network = fitted("lstm", table(20), epochs=5)
    peer, order = torch.nn.LSTM(3, 4, batch_first=True).double(), np.r_[0:8, 12:16, 8:12]
    arrays = [network.entry.T, network.recurrent.T, network.bias, np.zeros(16)]
    peer.load_state_dict({k: torch.tensor(a[order]) for k, a in zip(peer.state_dict(), arrays, strict=True)})
    last = peer(torch.diag_embed(torch.tensor(network.encoder(FRESH))))[0][:, -1].detach().numpy()
    np.testing.assert_allclose(network.predict(FRESH), network.output.restore(last @ network.readout + network.offset))


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_every_activation_trains_and_has_the_right_derivative(name):
    check_derivatives("mlp", "squared", activation=name, hidden=[4, 3])
    data = table(40)
    assert (
        fitted("mlp", data, activation=name, epochs=15).predict(data.points) - data.targets
    ).std() < data.targets.std()


def test_decay_and_early_stopping_each_prevent_overfitting():
    data = table(60, noise=0.15)
    unchecked = error(fitted("mlp", data, decay=0, holdout=0))
    assert error(fitted("mlp", data)) < min(0.3, unchecked / 2)
    assert error(fitted("mlp", data, decay=0, holdout=0.25)) < unchecked / 2


@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_robust_losses_resist_outliers(loss):
    data = table(100, noise=0.01)
    data.targets[:4] += 3
    assert error(fitted("mlp", data, loss=loss)) < error(fitted("mlp", data)) / 3


def test_replicates_are_held_out_together():
    held = held_rows(np.tile(np.arange(20), 3), 0.25, np.random.default_rng(0)).reshape(3, 20)
    assert held[0].sum() == 5 and (held == held[0]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_factor_that_never_varied_has_no_effect(kind):
    data = table(20)
    data.points[:, 1] = 0.5
    network = fitted(kind, data, epochs=10)
    np.testing.assert_allclose(network.predict(FRESH), network.predict(FRESH * [1, 0, 1] + [0, 0.5, 0]), atol=1e-8)


def test_layers_keep_their_first_weights():
    for kind, shapes in {"mlp": [(3, 10), (10, 1)], "cascade": [(3, 1), (4, 1), (5, 1), (6, 1), (7, 1)]}.items():
        network = fitted(kind, table(20), epochs=3)
        assert [w.shape for w in network.weights] == [w.shape for w in network.initial_weights] == shapes
        assert not np.allclose(network.weights[0], network.initial_weights[0])


def test_options():
    assert make_learner("mlp", {"outputs": "joint"}).joint and not make_learner("mlp").joint
    assert make_learner("mlp", {"activation": "tansig", "hidden": 5}) == make_learner("mlp", {"hidden": [5]})
    with pytest.raises(InputError, match="did you mean 'tanh'"):
        make_learner("mlp", {"activation": "tahn"})
    with pytest.raises(InputError, match="compares the neurons"):
        make_learner("cascade", {"activation": "softmax"})
    with pytest.raises(InputError, match="lm trains 4,000"):
        fitted("mlp", table(20), hidden=[100, 100], training="lm")
    assert error(fitted("mlp", table(60), hidden=[70, 70], epochs=150)) < 0.3
