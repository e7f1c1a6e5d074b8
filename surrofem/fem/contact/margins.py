"""The margins by which contacts press and stick, in N."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba.extending import register_jitable

from surrofem.fem.spec.channels import Channels
from surrofem.fem.spec.fixture import FixtureSpec

ROUND_OFF = 1e-12  # of the sum of the normal forces


@register_jitable
def slip_margin(friction: Any, normal: Any, shear: Any) -> Any:
    """How much more shear a pad could carry in the sense in which `shear` is measured."""
    return friction * normal - shear


def margins(channels: Channels, normal: np.ndarray, shear: np.ndarray, friction: np.ndarray) -> dict[str, np.ndarray]:
    """Each kind of margin that the fixture has, by the response that is its least.

    Forces are (..., states, contacts) and `friction` is (..., contacts). A margin has a column for each contact of its
    kind, and that against slip a last axis for the two senses, which makes it linear in the forces; on a solid, for the
    one in which the shear acts.
    """
    found = {"min_reaction_N": normal[..., : channels.locators]}
    if rough := channels.rough:
        pads = friction[..., None, rough], normal[..., rough]
        senses = [np.abs(shear[..., rough])] if 2 in channels.direction else [shear[..., rough], -shear[..., rough]]
        found["slip_margin_N"] = np.stack([slip_margin(*pads, one) for one in senses], axis=-1)
    return found | ({"min_clamp_force_N": normal[..., channels.screws]} if channels.screws else {})


def least_margins(
    channels: Channels, normal: np.ndarray, shear: np.ndarray, friction: np.ndarray
) -> dict[str, np.ndarray]:
    """The least of each kind for each layout, from forces (layouts, states, contacts). Round-off counts as zero."""
    noise, found = ROUND_OFF * np.abs(normal[:, -1]).sum(axis=1), margins(channels, normal, shear, friction)
    least = {name: values.min(axis=tuple(range(1, values.ndim))) for name, values in found.items()}
    return {name: np.where(np.abs(values) <= noise, 0.0, values) for name, values in least.items()}


def holds(spec: FixtureSpec, responses: Mapping[str, Any]) -> Any:
    return np.all([responses[name] >= 0 for name in spec.margins], axis=0)
