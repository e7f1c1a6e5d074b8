"""The reference plate studies, and random layouts of them."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import ROOT


def plate_path(elements: int) -> Path:
    return ROOT / "tests" / "reference" / f"plate-{elements}.toml"


def read_plate(elements: int) -> dict[str, Any]:
    return tomllib.loads(plate_path(elements).read_text(encoding="utf-8"))


def random_layouts(elements: int, count: int) -> dict[str, np.ndarray]:
    """A column per factor, uniform between its bounds. The first rows are the same for any count."""
    factors = read_plate(elements)["factors"]
    low, high = ([factor[bound] for factor in factors.values()] for bound in ("low", "high"))
    return dict(zip(factors, np.random.default_rng(0).uniform(low, high, (count, len(factors))).T, strict=True))


def remeshed(section: dict[str, Any], mesh: dict[str, Any], values: dict[str, float]) -> dict[str, Any]:
    """The responses of one layout of a `[simulator]` section on another mesh, and that mesh's `elements`."""
    import pandas as pd

    from surrofem.core.schema import parse
    from surrofem.fem.simulator import FixtureSimulator
    from surrofem.fem.spec.fixture import FixtureSpec

    simulator = FixtureSimulator(parse(FixtureSpec, section | {"mesh": mesh}, "simulator", list(values)))
    [row] = simulator.simulate(pd.DataFrame([values])).table.to_dict("records")
    if row["status"] != "ok":
        raise RuntimeError(f"the layout is invalid: {row['reason']}")
    return row | {"elements": len(simulator.layout(values).model.mesh.cells)}
