"""Follows the README and the tutorials as a reader would, block by block, in an empty folder."""

import json
import re
import shlex
from math import sqrt, tanh
from pathlib import Path

import pytest
from scipy.optimize import brentq, minimize_scalar

import surrofem

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?:Save this as `([^`]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INSTALLS = ("python3 -m venv ", "pip install ")
TESTS = "python -m pytest"


def blocks(page, start=""):
    """The file to save it as, the language and the text of each fenced block, from the words `start` on."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return BLOCK.findall(text, text.index(start))


def commands(script):
    return [one.strip().removeprefix(".venv/bin/") for line in script.splitlines() for one in line.split("&&")]


@pytest.fixture
def follow(cli):
    """Saves a page's files and runs its commands and Python. Returns what each command printed."""

    def run(page, start=""):
        printed = {}
        for name, language, text in blocks(page, start):
            if name:
                Path(name).write_text(text, encoding="utf-8")
            elif language == "python":
                exec(compile(text, page, "exec"), {"__name__": "__main__"})
            else:
                assert language == "sh", f"{page} has a block that is neither saved nor run:\n{text}"
                for command in commands(text):
                    if not command.startswith((*INSTALLS, TESTS)):  # .ci/run does these
                        program, *words = shlex.split(command, comments=True)
                        assert program == "surrofem", command
                        done = cli(*words)
                        assert done.code == 0, f"{command}\n{done.err}"
                        printed[words[0]] = done.out
        return printed

    return run


def best(folder):
    assert Path(folder, "report.html").is_file()
    return json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))["best"]


def test_ci_installs_and_tests_as_the_readme_says():
    readme = [one for _, language, text in blocks("README.md") if language == "sh" for one in commands(text)]
    *_, environment, install, tests = readme
    ci = (ROOT / ".ci/run").read_text(encoding="utf-8").splitlines()
    assert tests.startswith(TESTS)
    assert tests in ci
    assert environment in ci
    target = install.removeprefix("pip install -e ")
    assert any(line.startswith("pip install") and line.endswith(f"--editable {target}") for line in ci)


def test_readme(follow):
    follow("README.md")
    found = best("fixture-results")
    assert found["max_deformation_um"] == pytest.approx(1.012, rel=0.02)  # the best layout known
    assert found["min_reaction_N"] >= 10


def test_fixture_tutorial(follow):
    follow("docs/tutorial-fixture.md")
    study, found = surrofem.load("bracket.toml"), best("bracket-results")
    baseline = study.simulate(study.file.optimize.baseline).iloc[0]
    assert baseline["holds"]
    assert found["min_reaction_N"] >= 20
    assert found["max_deformation_um"] < baseline["max_deformation_um"]


def test_cad_tutorial(follow):
    pytest.importorskip("gmsh")
    follow("docs/tutorial-cad.md")
    layout = surrofem.load("rib.toml").simulate({"rest": 12, "force": 2000}).iloc[0]
    assert layout["holds"]
    assert layout["surface_error_um"] < 50
    assert "window of clamp force" in Path("setup/sheet.html").read_text(encoding="utf-8")


def test_solver_tutorial(follow):
    def mass(thickness):  # g, of the fin of this thickness in m that sheds just 18 W
        m = sqrt(0.6 / thickness)
        return 2.7e5 * thickness * brentq(lambda length: 1000 * thickness * m * tanh(m * length) - 18, 0, 1)

    follow("docs/tutorial-solver.md")
    found = best("fin-results")
    assert found["heat"] >= 18
    assert found["mass"] == pytest.approx(minimize_scalar(mass, bounds=(6e-4, 3e-3)).fun, rel=0.02)


def test_measurements_tutorial(follow):
    printed = follow("docs/tutorial-measurements.md")
    assert "strongest first: feed" in printed["analyze"]
    found = best("turning-results")
    true = 0.9 + 32 * found["feed"] ** 2 - 0.003 * found["speed"] + 0.2 * found["depth"]
    assert true == pytest.approx(1.6, abs=0.1)


def test_coarse_runs_improve_a_model_of_a_few_fine_ones(follow):
    follow("docs/simulators.md", "### Example: a coarse mesh")
    study = surrofem.load("meshes.toml")
    fine, fresh = (study.simulate(study.design(runs, seed).assign(mesh="fine")) for runs, seed in ((6, 1), (30, 2)))
    models = surrofem.load_model("sag.sfm"), surrofem.fit(fine, "sag", ["load", "taper"])
    both, alone = (sqrt(((one.predict(fresh)["sag_predicted"] - fresh["sag"]) ** 2).mean()) for one in models)
    assert both < alone / 5
