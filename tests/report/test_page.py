import importlib
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from selenium.webdriver import Keys

from surrofem import load, report, train
from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.core.schema import parse
from surrofem.optimize.record import Optimum
from surrofem.optimize.spec import OptimizeSpec
from surrofem.report.findings import Findings
from surrofem.report.fixture.stepper import MOST_FRAMES, steps
from surrofem.report.page.writing import write_report
from surrofem.report.text.answer import headline, trust


def miss(findings, simulator, values):
    solution = simulator.solve(values)
    optimum = Optimum(values | solution.responses, False, 48, pd.DataFrame())
    return replace(findings, optimum=optimum, solution=solution, predicted=None)


def test_the_whole_report(findings, read, browser):
    text, results = read(findings), findings.results
    assert f"largest deformation to {findings.optimum.best['max_deformation_um']:.4g} µm" in text
    assert "The solver confirms that it holds." in text
    assert f"Hold: {results.holds.sum()} (" in text
    assert f"Lift off: {(results.min_reaction_N < 0).sum()} (" in text
    assert f"Invalid: {(results.status == 'invalid').sum()} (" in text
    assert "L1 and L2 overlap" in text
    assert f"L1={findings.optimum.best['L1']!r}" in text
    assert len(browser.find_elements("tag name", "img")) == 1 + (13 + 1) + 1 + 1 + 3


@pytest.mark.parametrize(("position", "cause"), [(140, "The part lifts off."), (148, "The layout is invalid")])
def test_a_miss_is_never_called_best(findings, plate, read, position, cause):
    text = read(miss(findings, plate(), {"L1": position, "L2": 148, "L3": 80, "C1": 10, "C2": 10}))
    assert "No layout was found that meets every requirement." in text
    assert "The nearest miss" in text
    assert cause in text
    assert "best" not in text.lower()


def test_only_the_sections_that_apply_and_names_as_text(read, browser):
    script, long = "<script>alert(1)</script>", "w" * 200
    space = Space({script: Factor(low=0, high=1, unit="<b>"), "$x_{": Factor(levels=("=1+1", long))})
    best = {script: 1.0, "$x_{": "=1+1", "<i>y</i>": 2.5}
    results = pd.DataFrame({"status": ["ok", "failed"], "reason": ["", "</table>"]})
    optimum = Optimum(best, True, 2, pd.DataFrame())
    text = read(Findings(script + long, space, {"<i>y</i>": ""}, "a && b", results, optimum=optimum))
    for expected in (script, "1 <b>", "$x_{", "=1+1", "<i>y</i>", "</table>", "a && b", "Failed: 1", "at limit"):
        assert expected in text
    sections = [section.get_attribute("id") for section in browser.find_elements("tag name", "section")]
    assert sections == ["trust", "best", "campaign", "reproduce"]
    assert "no results yet" in read(Findings("Empty", space, {}, "surrofem run empty.toml"))


def test_the_verdict_on_the_surrogate_follows_its_errors(findings):
    def tone(error, factor):
        scores = findings.validation.scores.assign(mean_relative_error=error, r2=0.99, coverage=0.95)
        predicted = {name: value * factor for name, value in findings.solution.responses.items()}
        changed = replace(findings, validation=replace(findings.validation, scores=scores), predicted=predicted)
        return next(point.tone for point in trust(changed) if "surrogate" in point.lead)

    assert [tone(0.02, 1.01), tone(0.3, 1.01), tone(0.02, 1.5)] == ["good", "warning", "warning"]


def test_a_layout_that_lifts_off_is_no_success_whatever_the_search_said(findings, plate):
    lifted = plate().solve({"L1": 140, "L2": 148, "L3": 80, "C1": 10, "C2": 10})
    assert headline(replace(findings, solution=lifted)).startswith("No layout")


def test_the_page_is_the_same_each_time_and_spares_an_edited_file(findings, tmp_path):
    path = tmp_path / "report.html"
    write_report(findings, path)
    first = path.read_bytes()
    path.write_text("my notes")
    with pytest.raises(InputError, match="was edited"):
        write_report(findings, path)
    write_report(findings, path, force=True)
    assert path.read_bytes() == first


def test_the_slider_steps_through_the_cut_by_keyboard(findings, read, browser):
    def shown():
        return [one.text for one in browser.find_elements("css selector", ".frame p") if one.is_displayed()]

    read(findings)
    reactions, slider = findings.solution.reactions, browser.find_element("css selector", ".stepper input")
    assert f"{findings.solution.responses['max_deformation_um']:.4g}" in shown()[0]
    for key, state in [(Keys.HOME, 0), (Keys.RIGHT, 1), (Keys.END, 12), (Keys.LEFT, 11)]:
        slider.send_keys(key)
        (text,) = shown()
        assert text.startswith(reactions.index[state].capitalize() + ":")
        assert f"L2 {reactions['L2'].iloc[state]:.3g} N" in text
        assert slider.get_attribute("aria-valuetext").startswith(text.split(":")[0])
    assert browser.get_log("browser") == []


def test_print_shows_the_worst_state_and_what_was_folded(findings, read, browser):
    assert "L1 (N)" not in read(findings)
    browser.find_element("css selector", ".stepper input").send_keys(Keys.HOME)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    text = browser.execute_script("dispatchEvent(new Event('beforeprint')); return document.body.innerText")
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert "L1 (N)" in text and "the most" in text
    assert "Clamps only: up to" not in text and "Step through" not in text


def test_many_states_give_few_frames_with_the_telling_ones(findings, plate):
    solution = plate(steps=33, mesh={"element": "quad4", "size": 2.5}).solve(findings.solution.layout.values)
    stepped = steps(solution)
    states = [frame.state for frame in stepped.frames]
    assert len(states) <= MOST_FRAMES < len(solution.reactions) == 35
    assert {0, 34, solution.reactions.min(axis=1).argmin()} <= set(states)
    assert stepped.frames[stepped.worst].largest == pytest.approx(solution.responses["max_deformation_um"])
    assert len({frame.png for frame in stepped.frames}) == len(states)
    assert sum(len(frame.png) for frame in stepped.frames) < 1_000_000


def test_synthetic_data_is_the_first_thing_on_the_page(findings, read):
    bare = Findings("Sampled", findings.space, {}, "surrofem run a.toml", synthetic="The data are synthetic.")
    assert read(bare).startswith("The data are synthetic.")


def test_every_figure_function_is_public():
    homes = [
        importlib.import_module(f"surrofem.report.{path.stem}")
        for path in Path(report.__file__).parent.glob("*_figures.py")
    ]
    made = {
        name: one
        for home in homes
        for name, one in vars(home).items()
        if name.endswith("_figure") and one.__module__ == home.__name__
    }
    assert len(made) >= 20
    assert made == {
        name: getattr(report, name) for name in dir(report) if name.endswith("_figure") and name != "save_figure"
    }


def test_a_tested_run_that_beats_the_prediction_is_named():
    runs = pd.DataFrame({"x": [0.0, 1, 2, 3, 4], "y": [0.5, 3, 1.25, 2, 5]})
    trained = train(runs, "y", model="polynomial")

    def notes(predicted):
        goal = parse(OptimizeSpec, {"minimize": "y", "subject_to": ["x >= 1"]}, "optimize", ["x", "y"])
        optimum = Optimum({"x": 2.2, "y": predicted}, True, 9, pd.DataFrame())
        found = Findings("", trained.model.space, {"y": ""}, "", goal=goal, optimum=optimum, trained=trained)
        return [point.text for point in trust(replace(found, route="predicted")) if "already" in point.lead]

    assert "reached 1.25." in notes(1.5)[0]
    assert notes(1.0) == []


def test_a_pareto_front_is_drawn_beside_the_baseline(tmp_path, read, browser):
    runs = pd.DataFrame({"x": [0, 0.25, 0.5, 0.75, 1]}).eval("y = 2 * x").eval("z = (1 - x) ** 2")
    runs.to_csv(tmp_path / "runs.csv", index=False)
    (tmp_path / "study.toml").write_text(
        '[data]\ntable = "runs.csv"\n[responses]\ny = { goal = "minimize" }\nz = { goal = "minimize" }\n'
        '[surrogate]\nmodel = "polynomial"\n[optimize]\ncombine = "pareto"\nbaseline = { x = 0.75 }\n'
    )
    load(tmp_path / "study.toml").run(tmp_path / "out")
    assert "y\t1.5\t" in read(tmp_path / "out" / "report.html").split("Against the baseline")[1]
    assert browser.find_element("css selector", "#search img").get_attribute("alt") == "The Pareto front"


def test_another_solver_is_not_described_as_a_fixture(read):
    results = pd.DataFrame({"t": [1.0, 2, 3], "buckling": [1.0, -1, -2], "holds": [True, False, False], "status": "ok"})
    best = Optimum({"t": 1.0, "buckling": 1.0}, True, 3, pd.DataFrame())
    found = Findings("Strut", Space({"t": Factor(low=1, high=3)}), {"buckling": ""}, "", results, optimum=best)
    text = read(found)
    assert "Do not hold: 2 (" in text
    assert not re.search(r"lift|layout|locator|clamp|\bpart\b", text, re.IGNORECASE)
    assert "Buckle: 2 (" in read(replace(found, margins={"buckling": "Buckle"}))
