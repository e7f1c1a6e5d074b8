"""The parts and tables of the `paths` benchmark, which no other benchmark uses."""

from pathlib import Path

import numpy as np
import pandas as pd

RAIL = """
[factors]
A = {{ low = 10, high = 90 }}
B = {{ low = 310, high = 390 }}
S = {{ low = 8, high = 52 }}
P = {{ low = 8, high = 35 }}
Q = {{ low = 10, high = 140 }}
{factors}

[design]
kind = "sobol"
runs = {runs}

[simulator]
kind = "fixture"
locators = [
  {{ name = "A", edge = [[0, 0], [400, 0]], at = "A", width = 8, stiffness = 800{friction} }},
  {{ name = "B", edge = [[0, 0], [400, 0]], at = "B", width = 8, stiffness = 800{friction} }},
  {{ name = "S", edge = [[0, 0], [0, 60]], at = "S", width = 8 }},
  {supports}
]
clamps = [
  {{ name = "P", edge = [[400, 0], [400, 60]], at = "P", width = 8, force = 400 }},
  {{ name = "Q", edge = [[0, 60], [400, 60]], at = "Q", width = 8, force = {force} }},
]
cuts = [{cuts}]
part = {{ outline = {outline}, thickness = {thickness}, youngs_modulus = {modulus}, poisson_ratio = {poisson} }}
mesh = {{ element = "quad4", size = {size} }}
{scatter}

[optimize]
minimize = "max_deformation_um"
"""
USUAL = {
    "factors": "",
    "runs": 32,
    "supports": "",
    "force": 900,
    "friction": "",
    "scatter": "",
    "outline": "[[0, 0], [400, 0], [400, 60], [0, 60]]",
    "thickness": 12,
    "modulus": 110000,
    "poisson": 0.34,
    "size": 4,
}
VARIED = {
    "factors": "t = { low = 8, high = 20 }\nE = { low = 7e4, high = 2e5 }\nF = { low = 500, high = 2000 }",
    "thickness": '"t"',
    "modulus": '"E"',
    "force": '"F"',
}
ROUGH = {"friction": ", friction = 0.1"}
SCATTERED = ROUGH | {"scatter": "scatter = { clamp_force = 0.1, cutter_force = 0.1, friction = 0.2 }"}
POISSON = {"factors": "nu = { low = 0.25, high = 0.35 }", "poisson": '"nu"'}
RECESSED = {
    "factors": "depth = { low = 5, high = 25 }",
    "outline": '[[0, 0], [150, 0], [150, "depth"], [250, "depth"], [250, 0], [400, 0], [400, 60], [0, 60]]',
}


def rail(folder: Path, steps: int = 6, passes: int = 1, **changes: object) -> None:
    """Write `study.toml`: a titanium rail of 400 x 60 mm, from whose top a step is milled in some passes."""
    cut = "{{ front = [[{0:g}, 50], [{0:g}, 60]], feed = [{1:g}, 0], steps = {2}, force = [-60, -150] }}"
    cuts = ", ".join(cut.format(400 - 240 * at / passes, -240 / passes, steps) for at in range(passes))
    (folder / "study.toml").write_text(RAIL.format_map(USUAL | changes | {"cuts": cuts}), encoding="utf-8")


def supports(count: int) -> str:
    """So many further sprung locators under the rail."""
    entry = '{{ name = "R{}", edge = [[0, 0], [400, 0]], at = {:.3f}, width = 4, stiffness = 300 }},'
    return "\n".join(entry.format(*pair) for pair in enumerate(np.linspace(105, 295, count)))


def plan_study(folder: Path, factors: int, kind: str, runs: int) -> None:
    lines = ["[factors]", *(f"x{at} = {{ low = 1, high = 5 }}" for at in range(factors))]
    lines += ["[design]", f'kind = "{kind}"', f"runs = {runs}"]
    (folder / "study.toml").write_text("\n".join(lines), encoding="utf-8")


def measured(rows: int, factors: int = 4) -> pd.DataFrame:
    """Noisy runs of a smooth process with the response `y`."""
    rng = np.random.default_rng(rows)
    x = rng.uniform(1, 5, (rows, factors)).round(4)
    y = 20 + 3 * np.sin(x[:, 0]) + x[:, 1] * np.log(x[:, 2]) + x @ np.linspace(0.1, 1, factors)
    return pd.DataFrame(x).add_prefix("x").assign(y=(y + rng.normal(0, 0.1, rows)).round(4))


def many_responses(folder: Path, responses: int) -> None:
    """A study of 60 measured runs."""
    runs, rng = measured(60, 5).drop(columns="y"), np.random.default_rng(0)
    x = runs.to_numpy()
    for at in range(responses):
        runs[f"y{at}"] = (20 + np.sin(x @ rng.normal(0, 0.3, 5)) + x @ rng.random(5) + rng.normal(0, 0.1, 60)).round(4)
    runs.to_csv(folder / "runs.csv", index=False)
    lines = ["[data]", 'table = "runs.csv"', "[responses]", *(f"y{at} = {{}}" for at in range(responses))]
    (folder / "study.toml").write_text("\n".join([*lines, "[optimize]", 'minimize = "y0"']), encoding="utf-8")
