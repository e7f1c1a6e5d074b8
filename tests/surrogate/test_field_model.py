"""The field model against the fixture solver and closed forms."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc

import surrofem
from surrofem.core.dataset import Dataset
from surrofem.core.factors import Factor, Space
from surrofem.core.fields import FieldLayout, Reduction
from surrofem.surrogate.fields.field import extreme
from surrofem.surrogate.fields.learner import FieldModel
from surrofem.surrogate.learner import Training
from surrofem.surrogate.model import fit, load_model

KINDS = ["max", "min", "max_abs", "max_norm"]


def learn(data):
    return FieldModel().fit(data, np.random.default_rng(0))


@pytest.fixture(scope="module")
def plate():
    return surrofem.load(Path(__file__).parents[1] / "reference" / "plate-1050.toml")


def solved(study, unit_points):
    low, high = np.array([(factor.low, factor.high) for factor in study.space.values()]).T
    points, names = qmc.scale(unit_points, low, high), tuple(study.simulator.responses)
    outcome = study.simulator.simulate(pd.DataFrame(points, columns=list(study.space)), fields=True)
    targets, holds = outcome.table[list(names)].to_numpy(), outcome.table["holds"].to_numpy()
    return Training(study.space, names, points, targets, holds, outcome.fields, study.simulator.field_layout())


@pytest.fixture(scope="module")
def runs(plate):
    return solved(plate, qmc.Sobol(5, rng=7).random(64))


@pytest.fixture(scope="module")
def fresh(plate):
    return solved(plate, np.random.default_rng(8).random((400, 5)))


@pytest.fixture(scope="module")
def model(runs):
    return learn(runs)


def test_deformation_of_layouts_that_hold(model, fresh):
    errors = np.abs(model.predict(fresh.points) / fresh.targets - 1)[fresh.holds]
    assert errors[:, 0].mean() < 0.037


def test_statically_determinate_reactions_are_exact_from_few_runs(runs, fresh):
    predicted = learn(runs.rows(np.arange(15))).predict(fresh.points)
    np.testing.assert_allclose(predicted[:, 2], fresh.targets[:, 2], rtol=1e-5, atol=1e-3)


def test_intervals_cover(model, fresh):
    middle, low, high = model.interval(fresh.points)
    np.testing.assert_allclose(middle, model.predict(fresh.points))
    assert 0.9 <= ((low <= fresh.targets) & (fresh.targets <= high))[:, :2].mean() <= 0.99


def test_fields_match_the_solver_and_give_the_responses(model, fresh):
    some = fresh.rows(np.flatnonzero(fresh.holds)[:40])
    fields, layout = model.fields(some.points), some.layout
    for name, true in some.fields.items():
        assert np.linalg.norm(fields[name] - true) < 0.1 * np.linalg.norm(true)
    assert not fields["displacement_um"][:, ~layout.masks["displacement_um"]].any()
    for name, predicted in zip(some.responses, model.predict(some.points).T, strict=True):
        reduction = layout.reductions[name]
        reduced = reduction(fields[reduction.field], layout.masks.get(reduction.field))
        assert np.median(np.abs(reduced / predicted - 1)) < 1e-3


def test_clustered_runs_sharpen_the_model_there(plate):
    rng, centre = np.random.default_rng(2), np.array([0.3, 0.25, 0.5, 0.5, 0.6])
    close = centre + rng.normal(size=(30, 5)) * np.geomspace(0.05, 1e-7, 30)[:, None]
    model = learn(solved(plate, np.vstack([rng.random((20, 5)), close])))
    near = solved(plate, centre + rng.normal(0, 0.01, (50, 5)))
    errors = np.abs(model.predict(near.points) - near.targets)
    assert (errors / near.targets)[:, 0].mean() < 0.003
    assert errors[:, 2].max() < 1e-3


def test_the_model_file_alone_predicts(runs, fresh, tmp_path):
    table = pd.DataFrame(np.hstack([runs.points, runs.targets]), columns=[*runs.space, *runs.responses])
    dataset = Dataset(table, runs.space, dict.fromkeys(runs.responses, ""))
    fitted = fit(dataset, FieldModel(), fields=runs.fields, layout=runs.layout, validate=False)
    fitted.save(tmp_path / "model.sfm", False)
    ((_, before),), ((_, after),) = fitted.predictors, load_model(tmp_path / "model.sfm").predictors
    points = fresh.points[:5]
    np.testing.assert_allclose(after.interval(points), before.interval(points))
    np.testing.assert_allclose(after.fields(points)["displacement_um"], before.fields(points)["displacement_um"])
    assert (tmp_path / "model.sfm").stat().st_size < runs.fields["displacement_um"].nbytes / 4


def curves(points, kind="max", length=40):
    """Two bumps, of which either may be the higher."""
    along, (first, second) = np.linspace(0, 1, length), points.T[:2, :, None]
    curve = (1 + first) * np.exp(-50 * (along - 0.2) ** 2) + (2 - second**2) * np.exp(-50 * (along - 0.8) ** 2)
    curve = np.stack([curve, curve * first], axis=-1) if kind == "max_norm" else -curve if kind != "max" else curve
    space = Space({f"x{place}": Factor(low=0.0, high=1.0) for place in range(points.shape[1])})
    layout = FieldLayout({"peak": Reduction("curve", kind)})
    return Training(space, ("peak",), points, layout.reductions["peak"](curve)[:, None], None, {"curve": curve}, layout)


@pytest.mark.parametrize("length", [40, 3000])
@pytest.mark.parametrize("kind", KINDS)
def test_a_kink_between_two_peaks_is_kept(kind, length):
    rng = np.random.default_rng(1)
    model, new = learn(curves(rng.random((30, 2)), kind, length)), curves(rng.random((200, 2)), kind, length)
    assert np.abs(model.predict(new.points) / new.targets - 1).mean() < 1e-3


def test_idle_factors_are_ignored():
    rng = np.random.default_rng(1)
    model, new = learn(curves(rng.random((60, 12)))), curves(rng.random((200, 12)))
    assert np.abs(model.predict(new.points) / new.targets - 1).mean() < 2e-3


def test_noisy_runs_are_covered():
    rng = np.random.default_rng(1)
    data = curves(rng.random((1080, 2)))
    curve = data.fields["curve"] + rng.normal(0, 0.03, data.fields["curve"].shape)
    data = replace(data, fields={"curve": curve}, targets=curve.max(axis=1, keepdims=True))
    _, low, high = learn(data.rows(np.arange(80))).interval(data.points[80:])
    assert 0.9 <= np.mean((low <= data.targets[80:]) & (data.targets[80:] <= high)) <= 0.99


def test_lists_of_unequal_length_fall_back_to_a_scalar_model():
    data = curves(np.random.default_rng(1).random((30, 2)))
    data.fields["curve"][3, -2:] = np.nan
    model = learn(data)
    assert "its length differs from run to run" in model.describe()
    assert model.fields(data.points) == {}
    np.testing.assert_allclose(model.predict(data.points), data.targets, rtol=0.05)


def test_a_response_without_a_field_gets_a_scalar_model():
    data = curves(np.random.default_rng(1).random((30, 2)))
    data = replace(data, responses=("mass", "peak"), targets=np.column_stack([3 + data.points[:, 0], data.targets]))
    model = learn(data)
    np.testing.assert_allclose(model.predict(data.points), data.targets, rtol=0.01)
    assert model.interval(data.points).shape == (3, 30, 2)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.integers(2, 14),
    st.sampled_from(KINDS),
    st.sampled_from([1, 5, 700]),
    st.sampled_from([0, 1e-9, 1, 1e9]),
    st.data(),
)
def test_awkward_runs_give_ordered_finite_intervals(rows, kind, length, scale, choices):
    points = np.random.default_rng(rows).random((rows, 3))
    points[:, choices.draw(st.sampled_from([slice(0), slice(1), slice(2)]))] = 0.5
    data = curves(np.vstack([points, points[:2]]), kind, length)
    curve = data.fields["curve"] * scale
    model = learn(replace(data, targets=data.targets * scale, fields={"curve": curve, "other": curve[:, :1] + scale}))
    new = np.random.default_rng(0).random((9, 3))
    middle, low, high = model.interval(new)
    assert np.isfinite([low, high]).all() and (low <= middle).all() and (middle <= high).all()
    assert model.predict(new[:0]).shape == (0, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_extremes_agree_with_the_reductions(kind):
    values = np.random.default_rng(0).normal(size=(6, 9, 3))
    np.testing.assert_allclose(extreme(kind, values)[0], Reduction("any", kind)(values))


@pytest.mark.parametrize("nodes", [30, 700])
@pytest.mark.parametrize("components", [1, 3, 6])
@pytest.mark.parametrize("kind", ["max_norm", "max_abs"])
def test_a_field_may_have_any_number_of_components(kind, components, nodes):
    mask = np.arange(nodes) % 7 > 0
    layout = FieldLayout({"peak": Reduction("u", kind)}, {"u": mask})

    def vectors(points):
        data = curves(points, length=nodes)
        u = data.fields["curve"][..., None] * (1 + np.arange(components) * points[:, :1, None]) * mask[:, None]
        peak = (np.linalg.norm(u, axis=2) if kind == "max_norm" else u.max(axis=2)).max(axis=1, keepdims=True)
        return replace(data, targets=peak, fields={"u": u}, layout=layout)

    rng = np.random.default_rng(1)
    model, new = learn(vectors(rng.random((30, 2)))), vectors(rng.random((50, 2)))
    assert np.abs(model.predict(new.points) / new.targets - 1).mean() < 1e-3
    assert np.linalg.norm(model.fields(new.points)["u"] - new.fields["u"]) < 0.01 * np.linalg.norm(new.fields["u"])


def moving_peak(points):
    """A narrow peak that follows the first factor, with a smooth height, beside a small field that is noise."""
    height = np.exp(points[:, 1] + 0.5 * points[:, 2] ** 2)
    along = np.linspace(-0.1, 1.1, 600) - points[:, :1]
    return height, height[:, None] * np.exp(-np.square(along / 0.02))


def test_the_height_of_a_narrow_moving_peak_is_not_blunted():
    rng, space = np.random.default_rng(3), Space({name: Factor(low=0, high=1) for name in "abc"})
    points, new = qmc.Sobol(3, rng=3).random(64), rng.random((200, 3))
    fields = {"curve": moving_peak(points)[1], "noise": rng.random((64, 3))}
    layout = FieldLayout({"peak": Reduction("curve", "max_abs")})
    targets, holds = fields["curve"].max(axis=1, keepdims=True), np.ones(64, bool)
    model = learn(Training(space, ("peak",), points, targets, holds, fields, layout))
    modes_alone = learn(Training(space, ("peak",), points, targets, None, fields, layout))
    errors = [np.abs(one.predict(new)[:, 0] / moving_peak(new)[0] - 1).mean() for one in (model, modes_alone)]
    assert errors[0] < 0.6 * errors[1]


def test_a_model_of_a_sliding_fixture_is_the_same_from_its_file(tmp_path):
    study = surrofem.load(Path(__file__).parents[1] / "reference" / "sliding.toml")
    study.simulate(folder=tmp_path / "out", runs=48, fields=True, workers=1)
    model = surrofem.fit(tmp_path / "out", model="field", folds=2)
    model.save(tmp_path / "model.sfm")
    points = model.examples[:20]
    np.testing.assert_array_equal(load_model(tmp_path / "model.sfm").values(points), model.values(points))
