"""Whether the loads leave strains small, judged before any solve, so that a layout's positions play no part."""

from functools import reduce

import numpy as np

from surrofem.core.expression import Values
from surrofem.core.wording import percent
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.loading import Loading
from surrofem.fem.spec.numbers import names_in

LEAST_WIDTH = 10.0  # mm: a narrower load counts as this wide, since the strain right under a point has no bound
PLASTICS = 500.0, 20_000.0  # MPa. Stiffer materials yield sooner, and a softer one is usually a metal typed in GPa
LIMIT, PLASTICS_LIMIT = 0.01, 0.05
TOO_LARGE = "the loads strain the part too much for linear elasticity"


def strain_factors(spec: FixtureSpec) -> set[str]:
    """The factors on which the nominal strain depends."""
    clamps = [(clamp.force, clamp.extent) for clamp in spec.clamps]
    return names_in((spec.part.thickness, spec.part.youngs_modulus, clamps, spec.cuts))


def nominal_strain(spec: FixtureSpec, values: Values, loading: Loading) -> np.ndarray:
    """The largest mean pressure under a clamp or on the widest cutting front, over the modulus: (layouts,)."""
    front = np.float64(LEAST_WIDTH)
    for (x0, y0), (x1, y1) in (cut.front for cut in spec.cuts if cut.front):
        front = np.maximum(front, np.hypot(x1(values) - x0(values), y1(values) - y0(values)))
    with np.errstate(all="ignore"):
        if spec.dimension == 3:
            front = front * reduce(
                np.maximum, [(cut.depth or spec.part.thickness)(values) for cut in spec.cuts], LEAST_WIDTH
            )
        pressure = np.sqrt(np.square(loading.cut_force[:, :, : spec.dimension]).sum(axis=2).max(axis=1)) / front
        for clamp, force in enumerate(loading.clamp_force.T, len(spec.locators)):
            sides = np.maximum(loading.width[:, clamp], LEAST_WIDTH)
            pressure = np.maximum(pressure, force / (sides if spec.dimension == 2 else sides.prod(axis=1)))
        return pressure * loading.scale / 1000


def overstrained(spec: FixtureSpec, values: Values, loading: Loading) -> np.ndarray:
    """Which layouts are past their material's limit."""
    modulus = spec.part.youngs_modulus(values)
    limit = np.where((modulus >= PLASTICS[0]) & (modulus <= PLASTICS[1]), PLASTICS_LIMIT, LIMIT)
    return nominal_strain(spec, values, loading) > limit


def strain_message(strain: float) -> str:
    return (
        f"simulator: {TOO_LARGE} ({percent(strain, 3)} or more); check that part.youngs_modulus is in MPa "
        "(steel is about 206000), lengths in mm and forces in N."
    )
