"""Channels: the separate forces that a layout's contacts exert."""

from typing import NamedTuple

import numpy as np

from surrofem.fem.spec.fixture import FixtureSpec


class Channels(NamedTuple):
    """Channel k acts on the pad of `contact[k]`, along its tangent if `shear[k]`, else along its inward normal.

    They come in four groups, which end at `locators`, `on_locators`, `supports` and the last: the locators' normal
    forces; their shear; the clamps' springs and shear, which are slack until the clamps are tight; the clamp forces.
    """

    contact: tuple[int, ...]
    shear: tuple[bool, ...]
    locators: int
    on_locators: int
    supports: int

    @classmethod
    def of(cls, spec: FixtureSpec) -> "Channels":
        locators, clamps = list(enumerate(spec.locators)), list(enumerate(spec.clamps, len(spec.locators)))
        on_locators = [(index, False) for index, _ in locators] + [
            (index, True) for index, one in locators if one.friction
        ]
        on_clamps = [(index, False) for index, one in clamps if one.stiffness]
        on_clamps += [(index, True) for index, one in clamps if one.friction]
        contact, shear = zip(*on_locators, *on_clamps, *((index, False) for index, _ in clamps), strict=True)
        return cls(contact, shear, len(locators), len(on_locators), len(on_locators) + len(on_clamps))

    @property
    def rough(self) -> list[int]:
        """The contacts with friction."""
        return [contact for contact, shear in zip(self.contact, self.shear, strict=True) if shear]

    @property
    def screws(self) -> list[int]:
        """The clamps whose force changes once they are tightened."""
        return [self.contact[one] for one in range(self.on_locators, self.supports) if not self.shear[one]]

    def totals(self, forces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each contact's normal and shear force, (..., contacts), from the channels' forces, (..., channels)."""
        on_pad, shear = np.eye(max(self.contact) + 1)[list(self.contact)], np.array(self.shear)[:, None]
        return forces @ (on_pad * ~shear), forces @ (on_pad * shear)
