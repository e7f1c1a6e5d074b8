"""A seeded generator of varied fixture studies, each of a few hundred elements."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import surrofem
from surrofem.study.study import Study

MATERIALS = [(206_000, 0.3), (70_000, 0.33), (114_000, 0.34), (110_000, 0.26)]  # steel, aluminium, titanium, cast iron
MARGIN_N = 10
LEAST_SHARE = 0.05  # of random layouts, that must hold with the margin


def fixture_text(seed: int, friction: bool = False) -> str:
    """A study file. Odd seeds have four locators and even ones three; seeds 2, 3, 6, 7 and so on have elastic ones.

    With `friction` on every pad there is one locator more, and both clamps' forces are factors.
    """
    rng = np.random.default_rng(seed)
    while True:
        text = _draw(rng, locators=3 + seed % 2 + friction, elastic=seed % 4 >= 2, friction=friction)
        study = study_of(text)
        solved = study.simulator.simulate(random_points(study, 400, rng)).table
        if (solved[margin_name(friction)] >= MARGIN_N).mean() >= LEAST_SHARE:
            return text


def margin_name(friction: bool) -> str:
    """The response that must reach `MARGIN_N`."""
    return "hold_margin_N" if friction else "min_reaction_N"


def study_of(text: str) -> Study:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fixture.toml"
        path.write_text(text, encoding="utf-8")
        return surrofem.load(path)


def random_points(study: Study, count: int, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame({name: rng.uniform(factor.low, factor.high, count) for name, factor in study.space.items()})


def _draw(rng: np.random.Generator, locators: int, elastic: bool, friction: bool) -> str:
    """A plate on its bottom and left edges, clamped from the right and the top, with a step cut from that corner."""
    cell, columns, rows = int(rng.choice([6, 8, 10])), int(rng.integers(20, 35)), int(rng.integers(9, 16))
    length, height, pad = cell * columns, cell * rows, cell * int(rng.integers(1, 3))
    steps = int(rng.uniform(0.25, 0.55) * columns)
    depth, feed = cell * int(rng.integers(1, 4)), cell * steps
    modulus, poisson = MATERIALS[rng.integers(len(MATERIALS))]
    along, across = rng.uniform(50, 200), rng.uniform(80, 350)
    spring = f", stiffness = {rng.uniform(300, 3000):.0f}" if elastic else ""
    bottom, left = f"[[0, 0], [{length}, 0]]", f"[[0, 0], [0, {height}]]"
    right, top = f"[[{length}, 0], [{length}, {height}]]", f"[[0, {height}], [{length}, {height}]]"
    ends = np.linspace(0, length, locators)
    contacts = [(f"L{one + 1}", bottom, ends[one], ends[one + 1], spring) for one in range(locators - 1)]
    forces = {"F1": f"{along * rng.uniform(1.2, 3):.0f}", "F2": f"{across * rng.uniform(1.2, 3):.0f}"}
    first, second = (f'"{name}"' if friction else force for name, force in forces.items())
    contacts += [
        (f"L{locators}", left, 0, height, spring),
        ("C1", right, 0, height - depth, f", force = {first}"),
        ("C2", top, 0, length - feed - cell, f", force = {second}"),
    ]
    factors = "\n".join(
        f'{name} = {{ low = {low + pad / 2:g}, high = {high - pad / 2 - 0.01:g}, unit = "mm" }}'
        for name, _, low, high, _ in contacts
    )
    if friction:
        contacts = [(*one, f"{more}, friction = {rng.uniform(0.1, 0.3):.2f}") for *one, more in contacts]
        for name, force in forces.items():
            factors += f'\n{name} = {{ low = {float(force) / 2:g}, high = {float(force) * 2:g}, unit = "N" }}'
    pads = [
        f'{{ name = "{name}", edge = {edge}, at = "{name}", width = {pad}{more} }}' for name, edge, *_, more in contacts
    ]
    return f"""[factors]
{factors}

[simulator]
kind = "fixture"
locators = [{", ".join(pads[:locators])}]
clamps = [{", ".join(pads[locators:])}]

[[simulator.cuts]]
front = [[{length}, {height - depth}], [{length}, {height}]]
feed = [{-feed}, 0]
steps = {steps}
force = [{-along:.0f}, {-across:.0f}]

[simulator.part]
outline = [[0, 0], [{length}, 0], [{length}, {height}], [0, {height}]]
thickness = {rng.integers(6, 21)}
youngs_modulus = {modulus}
poisson_ratio = {poisson}

[simulator.mesh]
element = "quad4"
size = {cell}

[optimize]
minimize = "max_deformation_um"
subject_to = ["{margin_name(friction)} >= {MARGIN_N}"]
"""
