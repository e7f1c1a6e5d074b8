"""The contact law on its own, with one and with two shear directions, on random elastic bodies."""

import numpy as np
import pytest
from scipy.linalg import null_space

from surrofem.fem.contact.law import law_of, settle
from surrofem.fem.spec.channels import Channels


def body(seed, dimension):
    """Rough and smooth locators on the faces of a cube, under a random load that mostly pushes towards them."""
    random, pads = np.random.default_rng(seed), int(np.random.default_rng(seed).integers(4, 13))
    axes = np.where(np.arange(pads) < dimension, dimension - 1, random.integers(dimension, size=pads))
    sides = np.where((np.arange(pads) < dimension) | (random.random(pads) < 0.85), 1, -1)
    places = random.uniform(-1, 1, (pads, dimension))
    places[np.arange(pads), axes] = -sides
    rough = [pad for pad in range(pads) if pad < dimension or random.random() < 0.6]
    channels = [(pad, 0) for pad in range(pads)] + [(pad, one) for pad in rough for one in range(1, dimension)]
    contact, direction = np.array(channels).T
    lines = np.eye(3)[(axes[contact] + direction) % dimension] * sides[contact, None]
    moments = np.cross(np.pad(places, ((0, 0), (0, 3 - dimension)))[contact], lines)
    statics = np.hstack([lines[:, :dimension], moments[:, 6 - 2 * dimension :]]).T
    mixing = random.normal(size=(len(contact), len(contact)))
    flexibility = mixing @ mixing.T / len(contact) + np.diag(10 ** random.uniform(-1, 2, pads)[contact])
    balanced = null_space(statics)
    stiffness = balanced @ np.linalg.solve(balanced.T @ flexibility @ balanced, balanced.T)
    push = np.where(direction == 0, random.uniform(-200, 1000, len(contact)), random.normal(0, 150, len(contact)))
    stuck = push - stiffness @ (flexibility @ push + random.normal(0, 1000, len(contact)))
    count = len(contact)
    law, scratch = law_of(Channels(tuple(contact), tuple(direction), pads, count, count, False))
    law.friction[:count] = np.where(direction == 0, 1, random.uniform(0.02, 0.6, pads)[contact])
    law.stiffness[:], law.force[:count] = stiffness, stuck
    return law, scratch, contact, statics


def settled(seed, dimension):
    """The adhesion that is lacking and, if none is, by how many N the law is broken."""
    law, scratch, contact, statics = body(seed, dimension)
    count, stuck = len(contact), law.force[:-1].copy()
    adhesion = settle(law, scratch, count, np.abs(stuck).sum(), 1e8)
    force, moved, normal = law.force[:count], law.movement[:count], law.direction[:count] == 0
    errors = [np.abs(statics @ (force - stuck)).max(), np.abs(np.minimum(force, moved)[normal]).max()]
    for pad in set(contact[~normal]):
        own = (contact == pad) & ~normal
        trial, limit = force[own] - moved[own], law.friction[:count][own][0] * max(force[pad], 0)
        errors.append(np.linalg.norm(force[own] - trial * min(1, limit / (np.linalg.norm(trial) or 1))))
    return adhesion, max(errors)


@pytest.mark.parametrize("dimension", [2, 3])
def test_every_body_is_decided_and_those_that_hold_meet_the_law(dimension):
    adhesion, error = np.array([settled(seed, dimension) for seed in range(500)]).T
    assert np.isfinite(adhesion).all()
    assert 100 < (adhesion == 0).sum() < 480
    assert error[adhesion == 0].max() < 1e-6
