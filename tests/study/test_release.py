"""A fixture's optimum can be released. Each is checked again by solving the study with changed loads."""

from statistics import NormalDist

import pytest

from surrofem import load
from surrofem.core.factors import Factor, Space
from surrofem.core.protocols import Cost
from surrofem.core.schema import parse
from surrofem.fem import simulator
from surrofem.optimize.spec import OptimizeSpec
from surrofem.study.search import releasing, routes
from surrofem.study.search.routes import choose_route

BLOCK = """
[factors]
F = {{ low = 50, high = 3000 }}
[simulator]
kind = "fixture"
locators = [
  {{ name = "A", edge = [[0, 0], [100, 0]], at = 10, width = 10 }},
  {{ name = "B", edge = [[0, 0], [100, 0]], at = 70, width = 10 }},
  {{ name = "C", edge = [[0, 0], [0, 40]], at = 15, width = 10 }},
]
clamps = [
  {{ name = "T", edge = [[0, 40], [100, 40]], at = 35, width = 10, force = "F" }},
  {{ name = "E", edge = [[100, 0], [100, 40]], at = 15, width = 10, force = 300 }},
]
cuts = [{{ front = [[100, 30], [100, 40]], feed = [-20, 0], steps = 2, force = [50, -300] }}]
mesh = {{ size = 10 }}
part = {{ outline = [[0, 0], [100, 0], [100, 40], [0, 40]], thickness = 8, youngs_modulus = 7e4, poisson_ratio = 0.3 }}
{more}
[optimize]
minimize = "F"
"""

BEAM = """
[factors]
L = {{ low = 45, high = 155 }}
F = {{ low = 50, high = 3000 }}
[simulator]
kind = "fixture"
locators = [
  {{ name = "A", edge = [[0, 0], [200, 0]], at = 20, width = 10 }},
  {{ name = "B", edge = [[0, 0], [200, 0]], at = 180, width = 10 }},
  {{ name = "C", edge = [[0, 0], [0, 20]], at = 10, width = 10 }},
  {spare}
]
clamps = [
  {{ name = "T", edge = [[0, 20], [200, 20]], at = 30, width = 10, force = "F * {clamp}" }},
  {{ name = "U", edge = [[0, 20], [200, 20]], at = 170, width = 10, force = "F" }},
  {{ name = "E", edge = [[200, 0], [200, 20]], at = 10, width = 10, force = 300 }},
]
cuts = [{{ front = [[140, 19], [140, 20]], feed = [-80, 0], steps = {steps}, force = [0, "{push} + 0 * L"] }}]
mesh = {{ size = 10 }}
part = {{ outline = [[0, 0], [200, 0], [200, 20], [0, 20]], thickness = 8, youngs_modulus = 7e4, poisson_ratio = 0.3 }}
{more}
[optimize]
minimize = "surface_error_um"
budget = 400
"""
SPARE = '{ name = "S", edge = [[0, 0], [200, 0]], at = "L", width = 10, stiffness = 500 },'


@pytest.fixture
def study(tmp_path):
    def write(text, **keys):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.toml"
        path.write_text(text.format(**{"more": "", "spare": "", "clamp": 1, "steps": 4, "push": 100} | keys))
        return load(path)

    return write


def least_force(study):
    """The force at which locator A unloads under the nominal cut. It takes 35 / 60 of the clamp's force."""
    return 300 - study(BLOCK).solve(F=300).responses["min_reaction_N"] * 60 / 35


@pytest.mark.parametrize("keys", [{"budget": 300}, {"budget": 20}])
def test_the_least_force_holds_at_the_safety_factor_with_its_clamp_off(study, keys):
    found, needed = study(BLOCK).optimize(**keys), least_force(study) * 1.5 / 0.95
    force = found.optimum.best["F"]
    assert found.optimum.feasible and force == round(force) and needed <= force <= 1.05 * needed
    assert (found.alternatives["F"] >= needed).all()


def test_without_the_checks_the_optimum_only_just_holds(study):
    found = study(BLOCK, more="release_checks = []").optimize(budget=300)
    assert found.optimum.best["F"] == pytest.approx(least_force(study), rel=1e-3)


def test_a_tolerance_that_cannot_be_met_gives_a_nearest_miss(study):
    assert not study(BLOCK, more="tolerance_um = 0.5").optimize(budget=100).optimum.feasible


def test_a_probability_is_met_in_truth(study):
    opened = study(BLOCK, more="scatter = { clamp_force = 0.1, cutter_force = 0.15 }")
    found = opened.optimize(budget=400, subject_to=["hold_probability >= 0.9999"])
    best = found.optimum.best
    assert 300 < found.search_runs <= 400
    force, root = best["F"], least_force(study)
    true = NormalDist().cdf((force - root) / ((0.1 * force) ** 2 + (0.15 * root) ** 2) ** 0.5)
    assert 0.9999 <= true < 0.999995 and best["hold_probability"] == pytest.approx(true, abs=3e-5)


def test_dear_probabilities_are_found_only_for_layouts_that_could_win(study, monkeypatch):
    opened, rows, real = study(BLOCK, more="scatter = { clamp_force = 0.3 }"), [], simulator.probabilities
    monkeypatch.setattr(simulator, "probabilities", lambda *given: rows.append(len(given[2].at)) or real(*given))
    monkeypatch.setattr(routes, "DEAR_SAMPLES_S", 0)
    found = opened.optimize(budget=600, subject_to=["hold_probability >= 0.95"])
    true = NormalDist().cdf((1 - least_force(study) / found.optimum.best["F"]) / 0.3)
    assert found.optimum.feasible and 0.95 <= true < 0.98 and sum(rows) < 0.7 * found.search_runs


def test_a_spare_rest_may_unload(study):
    best = study(BEAM, spare=SPARE, push=-100).optimize().optimum
    values = {name: best.best[name] for name in "LF"}
    assert best.feasible and study(BEAM, spare=SPARE, push=-150, clamp=0.95).solve(values).holds


def test_the_optimum_lives_on_no_cancellation_and_on_no_lack_of_steps(study):
    """The clamps bend the beam down as the cutter lifts it. One step puts the cutter only at the ends of the cut."""
    loose = study(BEAM, steps=1, more="release_checks = []").optimize().optimum.best
    assert study(BEAM, steps=1, push=120).solve(L=100, F=loose["F"]).responses["surface_error_um"] > (
        1.5 * loose["surface_error_um"]
    )
    found = study(BEAM, steps=1).optimize()
    error, force = found.optimum.best["surface_error_um"], found.optimum.best["F"]
    assert found.optimum.feasible
    for keys in ({"push": 120}, {"push": 80}, {"clamp": 1.05}, {"clamp": 0.95}):
        assert study(BEAM, **keys).solve(L=100, F=force).responses["surface_error_um"] <= 1.5 * 1.05 * error
    assert study(BEAM, steps=16).solve(L=100, F=force).responses["surface_error_um"] == pytest.approx(error, rel=0.07)


@pytest.mark.parametrize("keys", [{"budget": 400}, {"budget": 200, "method": "pso"}, {"budget": 16}])
def test_searches_that_are_made_again_share_the_budget(study, keys):
    found = study(BEAM, steps=1).optimize(**keys)
    assert found.search_runs <= keys["budget"] and any("Twice the steps moved" in note for note in found.notes)
    closer = study(BEAM, steps=16).solve(L=100, F=found.optimum.best["F"]).responses["surface_error_um"]
    assert closer == pytest.approx(found.optimum.best["surface_error_um"], rel=0.07)


def test_a_large_finer_model_only_judges_the_best_layouts_again(study, monkeypatch):
    monkeypatch.setattr(releasing, "MOST_SETUP_S", 0)
    found = study(BEAM, steps=1).optimize()
    assert found.search_runs == 300 and sum("solved again" in note for note in found.notes) == 1


@pytest.mark.parametrize(
    ("run_s", "keys", "route"),
    [
        (1e-5, {"budget": 4000}, "direct"),
        (1e-5, {"budget": 50}, "adaptive"),
        (5e-3, {}, "direct"),
        (0.05, {}, "adaptive"),
    ],
)
def test_the_route_is_the_quicker_one(run_s, keys, route):
    space = Space({name: Factor(low=0.0, high=1.0) for name in "abcdef"})
    goal = parse(OptimizeSpec, {"minimize": "y", **keys})
    assert choose_route(Cost(True, True, run_s=run_s), space, goal, False)[0] == route
