"""Channels: the separate forces that a layout's contacts exert."""

from typing import NamedTuple

import numpy as np

from surrofem.fem.spec.elements import Cell
from surrofem.fem.spec.fixture import FixtureSpec


class Channels(NamedTuple):
    """Channel k acts on the pad of `contact[k]`, along its inward normal if `direction[k]` is 0, and else in shear.

    They come in four groups, which end at `locators`, `on_locators`, `supports` and the last: the locators' normal
    forces; their shear; the clamps' springs and shear, which are slack until the clamps are tight; the clamp forces.
    """

    contact: tuple[int, ...]
    direction: tuple[int, ...]
    locators: int
    on_locators: int
    supports: int
    determinate: bool  # see `FixtureSpec`
    jaw: tuple[int, ...] = ()  # k where a channel pushes only on jaw k, from 1; -k along the normal of its cells; or 0

    @classmethod
    def of(cls, spec: FixtureSpec) -> "Channels":
        locators, clamps = list(enumerate(spec.locators)), list(enumerate(spec.clamps, len(spec.locators)))
        on_locators = [(index, 0) for index, _ in locators] + [
            (index, axis) for index, one in locators if one.friction for axis in range(1, spec.dimension)
        ]
        on_clamps = [(index, 0) for index, one in clamps if one.stiffness]
        on_clamps += [(index, axis) for index, one in clamps if one.friction for axis in range(1, spec.dimension)]
        contact, direction = zip(*on_locators, *on_clamps, *((index, 0) for index, _ in clamps), strict=True)
        jaws = {one.name: number for number, one in enumerate((one for _, one in clamps if one.kind == "flat"), 1)}
        signed = [jaws.get(one.element, 0) * (-1 if isinstance(one, Cell) else 1) for one in spec.contacts]
        jaw = tuple(0 if axis else signed[index] for index, axis in zip(contact, direction, strict=True))
        ends = len(locators), len(on_locators), len(on_locators) + len(on_clamps)
        return cls(contact, direction, *ends, spec.determinate, jaw if jaws else ())

    @property
    def rough(self) -> list[int]:
        """The contacts with friction."""
        return [contact for contact, direction in zip(self.contact, self.direction, strict=True) if direction == 1]

    @property
    def screws(self) -> list[int]:
        """The clamps whose force changes once they are tightened."""
        return [self.contact[one] for one in range(self.on_locators, self.supports) if not self.direction[one]]

    def totals(self, forces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each contact's normal and shear force, (..., contacts), from the channels' forces, (..., channels).

        With two shear directions, shear is complex, and the second is its imaginary part.
        """
        sums = np.zeros((max(*self.direction, 1) + 1, max(self.contact) + 1, *forces.shape[:-1]))
        for channel, place in enumerate(zip(self.direction, self.contact, strict=True)):
            sums[place] += forces[..., channel]
        normal, shear, *second = np.moveaxis(sums, 1, -1)  # each contact's forces stay together, which is faster
        return normal, shear + 1j * second[0] if second else shear
