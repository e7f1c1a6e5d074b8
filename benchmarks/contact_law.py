"""Random plane fixtures, and checks of their answers that share no code with the contact solver."""

import copy
from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from surrofem.core.schema import parse
from surrofem.fem.contact import problems
from surrofem.fem.elastic.elasticity import rigid_motions
from surrofem.fem.kernel.history import REACH
from surrofem.fem.model import Model
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.solver import Solver, new_solver
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.loading import Loading, loading_at

_BOTTOM, _TOP, _LEFT, _RIGHT = [[0, 0], [120, 0]], [[0, 60], [120, 60]], [[0, 0], [0, 60]], [[120, 0], [120, 60]]
# Each pad has a stretch of edge to itself: the edge, its start and length, and the chance that it is a clamp.
_PLACES = [(_BOTTOM, 0, 30, 0), (_BOTTOM, 90, 30, 0), (_TOP, 20, 20, 1), (_LEFT, 0, 30, 0), (_RIGHT, 0, 30, 0.8)]
_PLACES += [(_TOP, 80, 20, 0.8), (_BOTTOM, 30, 30, 0), (_BOTTOM, 60, 30, 0.1), (_LEFT, 30, 30, 0.2)]
_PLACES += [(_RIGHT, 30, 30, 0.5), (_TOP, 0, 20, 0.5), (_TOP, 100, 20, 0.5)]
MOST_FORCE, MOST_MOVEMENT = 100, 1000  # in the search: of the sum of the loads, and of the softest pad's yield to it


def random_layouts(seed: int, count: int) -> tuple[Solver, Loading]:
    """A block on 4 to 12 pads, with a slot milled in its top under forces that change at every step."""
    random, values = np.random.default_rng(seed), {}

    def factor(column: np.ndarray) -> str:
        values[name := f"x{len(values)}"] = column
        return name

    def between(low: float, high: float) -> str:
        return factor(random.uniform(low, high, count))

    rough, soft = float(random.choice([0, 0.5, 1, 1])), float(random.choice([0, 0.5, 1]))
    locators, clamps = [], []
    for number, (edge, start, length, chance) in enumerate(_PLACES[: 4 + seed % 9]):
        pad = {"name": f"p{number}", "edge": edge, "width": between(2, 8), "at": between(start + 4, start + length - 4)}
        clamp, keys = random.random() < chance, []
        if random.random() < rough or (number == 0 and seed % 9 < 2):
            pad["friction"] = between(0.02, 0.6)
            keys += ["shear_stiffness"] * (random.random() < soft)
        keys += ["stiffness"] * (random.random() < (0.5 if clamp else soft))
        pad |= {key: factor(10 ** random.uniform(1, 4, count)) for key in keys}
        if clamp:
            clamps.append(pad | {"force": between(50, 3000)})
        else:
            locators.append(pad)
    size = 10 ** random.uniform(1.5, 3.3, count)
    forces = [[factor(size * random.uniform(-1, 1, count)) for _ in "xy"] for _ in range(5)]
    part = {"outline": [*_BOTTOM, *_TOP[::-1]], "poisson_ratio": 0.3}
    study = {
        "kind": "fixture",
        "part": part | {"thickness": between(4, 25), "youngs_modulus": between(7e4, 2.1e5)},
        "mesh": {"element": "quad4", "x": list(range(0, 121, 10)), "y": [0, 15, 30, 45, 60]},
        "locators": locators,
        "clamps": clamps,
        "cuts": [{"front": [[40, 45], [40, 60]], "feed": [40, 0], "steps": 4, "forces": forces}],
    }
    spec = parse(FixtureSpec, study, "simulator")
    return FixtureSimulator(spec).solver({}), loading_at(spec, values, count)


class Statics:
    """Layouts as dense arrays, from the mesh's stiffness and the pads' weights alone. Forces are in N, lengths in um.

    Pad arrays are (layouts, contacts, ...), and have a further axis of two for the normal and the shear direction.
    """

    def __init__(self, model: Model, loading: Loading) -> None:
        self.model, self.loading, channels = model, loading, model.channels
        layouts, contacts = loading.at.shape
        weights = model.track_loads @ model.pads(loading).as_matrix(model.track_loads.shape[1])
        self.pads = np.zeros((layouts, contacts, 2, weights.shape[0]))
        self.pads[:, channels.contact, channels.direction] = weights.T.toarray().reshape(layouts, -1, weights.shape[0])
        supports = channels.contact[: channels.supports], channels.direction[: channels.supports]
        self.compliance, self.sprung = np.zeros((layouts, contacts, 2)), np.zeros((contacts, 2), dtype=bool)
        self.compliance[:, *supports], self.sprung[supports] = loading.compliance, True
        self.friction, self.clamp = np.nan_to_num(loading.friction), np.arange(contacts) >= channels.locators
        self.preload = np.hstack([np.zeros((layouts, channels.locators)), loading.clamp_force])
        self.cutter = np.zeros((layouts, len(model.states), *model.mesh.nodes.shape))
        for number, state in enumerate(model.states[1:], 1):
            loads = np.tensordot(loading.cut_force[:, state.case], state.front.loads[:2], 1)
            self.cutter[:, number, state.front.nodes] = loads
        self.cutter, self.motions = self.cutter.reshape(layouts, len(model.states), -1), rigid_motions(model.mesh)
        self.stiffness = [model.elasticity.stiffness(model.machining.live(one.stage)) for one in model.states]
        self.flexibility = cache(lambda state: np.linalg.pinv(self.stiffness[state].toarray(), 1e-10, hermitian=True))

    def history(self, rows: np.ndarray, arrays: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Forces, and each gap and slide as the fields imply it, (rows, states, contacts, 2); and the fields."""
        forces = np.stack([arrays["normal"], arrays["shear"]], axis=-1)
        fields = arrays["displacement"].reshape(*forces.shape[:2], self.pads.shape[-1])
        moved = np.einsum("lcdu,lsu->lscd", self.pads[rows], fields) + self.compliance[rows, None] * forces
        return forces, moved, fields

    def breach(self, rows: np.ndarray, arrays: dict[str, np.ndarray]) -> np.ndarray:
        """The largest force by which each layout breaks the contact law, or the balance of any node."""
        forces, moved, fields = self.history(rows, arrays)
        scale, (normal, shear) = self.loading.scale[rows], np.moveaxis(forces, -1, 0)
        moved -= moved[:, :1] * self.clamp[:, None]
        stiff = 1 / (self.compliance[rows, None] + scale[:, None, None, None])  # turns a length into a force
        pressing = np.maximum(normal - stiff[..., 0] * moved[..., 0], 0)
        tight = ~self.clamp | (np.arange(normal.shape[1])[:, None] > 0)
        pressing = np.where(tight & self.sprung[:, 0], pressing, self.preload[rows, None])
        limit = self.friction[rows, None] * np.maximum(normal, 0) * tight
        rubbing = np.clip(shear - stiff[..., 1] * np.diff(moved[..., 1], axis=1, prepend=0), -limit, limit)
        unbalanced = np.einsum("lcdu,lscd->lsu", self.pads[rows], forces) + self.cutter[rows]
        for state, stiffness in enumerate(self.stiffness):
            unbalanced[:, state] -= (stiffness @ fields[:, state].T).T / scale[:, None]
        return np.max([np.abs(one).max(axis=(1, 2)) for one in (normal - pressing, shear - rubbing, unbalanced)], 0)

    def imbalance(self, rows: np.ndarray, states: np.ndarray) -> np.ndarray:
        """The least load left over by any forces within the friction cones: one linear programme for all rows."""
        blocks, loads, slack = [], [], np.vstack([np.eye(3), np.zeros((len(self.clamp), 3))])
        for row, state in zip(rows, states, strict=True):
            tight = ~self.clamp | (state > 0)
            normal, shear = (self.pads[row] @ self.motions).transpose(1, 2, 0)
            shear, given = shear * self.friction[row] * tight, ~(tight & self.sprung[:, 0])
            edges = [np.vstack([normal + sense * shear, np.diag(given)]) for sense in (1, -1)]
            blocks.append(sp.coo_array(np.hstack([slack, -slack, *edges])))
            loads += [-self.cutter[row, state] @ self.motions, self.preload[row] * given]
        cost = np.tile(np.arange(blocks[0].shape[1]) < 6, len(rows)).astype(float)
        found = linprog(cost, A_eq=sp.block_diag(blocks), b_eq=np.concatenate(loads))
        return (found.x * cost).reshape(len(rows), -1).sum(axis=1)

    def search(self, row: int, state: int, datum: np.ndarray) -> str:
        """Whether any combination of open, stuck and sliding pads obeys the law: "found", "none" or "unfinished".

        `datum` is where each gap is zero and where each slider lies, (contacts, 2).
        """
        contact, direction = np.nonzero(self.sprung & (~self.clamp | (state > 0))[:, None])
        pads, count, scale = self.pads[row, contact, direction], len(contact), self.loading.scale[row]
        given = self.preload[row] * ~(self.sprung[:, 0] & (state > 0))
        load, compliance = (
            self.cutter[row, state] + given @ self.pads[row, :, 0],
            self.compliance[row, contact, direction],
        )
        force = self.preload[row].sum() + np.abs(self.cutter[row, state]).sum()
        length, yields = force * (scale + compliance.max()), scale * pads @ self.flexibility(state)
        # Each way of moving has a reserve of force, and a switch that lets only one of the two be positive.
        channel, sense = np.array([(one, s) for one in range(count) for s in ((1,), (1, -1))[direction[one]]]).T
        ways, friction = np.eye(count)[channel] * sense[:, None], (self.friction[row, contact] * direction)[channel]
        reserve = ways + friction[:, None] * ((contact[channel, None] == contact) & (direction == 0))
        constant, eye = friction * given[contact[channel]] / force, np.eye(len(channel))
        flexibility = (yields @ pads.T + np.diag(compliance)) * force / length
        rigid, reach = pads @ self.motions, min(MOST_MOVEMENT, 1000 * REACH * self.model.mesh.extent / length)
        matrix = sp.block_array(
            [
                [sp.coo_array(flexibility), rigid, -ways.T, None],
                [rigid.T, None, None, None],
                [reserve, None, None, None],
                [reserve, None, None, MOST_FORCE * eye],
                [None, None, eye, -reach * eye],
            ]
        )
        equal = np.append((datum[contact, direction] - yields @ load) / length, -load @ self.motions / force)
        endless = np.full(len(eye), np.inf)
        low = np.concatenate([equal, -constant, -endless, -endless])
        high = np.concatenate([equal, endless, MOST_FORCE - constant, 0 * constant])
        rules, sizes = [LinearConstraint(matrix, low, high)], [count + 3, len(eye), len(eye)]
        switch, least, most = (np.repeat(one, sizes) for one in ([0, 0, 1], [-np.inf, 0, 0], [np.inf, np.inf, 1]))
        for _ in range(20):
            options = {"time_limit": 20}
            found = milp(0 * switch, constraints=rules, integrality=switch, bounds=Bounds(least, most), options=options)
            if found.status:
                return "none" if found.status == 2 else "unfinished"
            chosen = np.round(found.x) * switch  # switches are whole only within a tolerance, so solve again with these
            fixed = Bounds(np.where(switch, chosen, least), np.where(switch, chosen, most))
            if milp(0 * switch, constraints=rules[0], bounds=fixed).success:
                return "found"
            rules.append(LinearConstraint(switch - 2 * chosen, 1 - chosen.sum(), np.inf))
        return "unfinished"

    def datum(self, row: int, state: int) -> np.ndarray:
        """What the states before this one leave behind, from a solution that stops there."""
        if state == 0:
            return np.zeros(self.sprung.shape)
        model = copy.copy(self.model)
        model.states = model.states[:state]
        model.machining = replace(model.machining, states=model.states)
        solved = new_solver(model).solve(self.loading.rows(np.array([row])), fields=True)
        moved = self.history(np.array([row]), solved.arrays)[1][0]
        return np.column_stack([moved[0, :, 0] * self.clamp, moved[-1, :, 1]])


def examine(seed: int, count: int, searches: int) -> tuple[Counter[str], float, list[Any]]:
    """One fixture's counts, its largest breach of the law in N, and the faults as (kind, seed, row).

    At most `searches` of the layouts that let go although the friction cones allow a balance are searched.
    """
    solver, loading = random_layouts(seed, count)
    solved, statics = solver.solve(loading, fields=True), Statics(solver.model, loading)
    margins = solved.arrays.get("hold_margin_N", solved.arrays["min_reaction_N"].min(axis=2))
    held, gone = np.flatnonzero(margins.min(axis=1) >= 0), np.flatnonzero(margins.min(axis=1) < 0)
    breach = statics.breach(held, {name: array[held] for name, array in solved.arrays.items()})
    undecided = np.flatnonzero(solved.problem == problems.UNDECIDED)
    faults = [("undecided", seed, int(row)) for row in undecided]
    faults += [("breach", seed, int(row)) for row in held[~(breach <= 1e-6)]]
    counts = Counter(layouts=count, held=len(held), moved=int(solved.moved[held].sum()), gone=len(gone))
    counts.update(undecided=len(undecided), invalid=count - len(held) - len(gone) - len(undecided))
    if len(gone):
        states = (margins[gone] < 0).argmax(axis=1)
        possible = statics.imbalance(gone, states) <= 1e-6
        counts.update(unbalanced=int((~possible).sum()), balanced=int(possible.sum()))
        for row, state in list(zip(gone[possible], states[possible], strict=True))[:searches]:
            counts[outcome := statics.search(row, state, statics.datum(row, state))] += 1
            faults += [(outcome, seed, int(row))] * (outcome != "none")
    return counts, float(breach.max(initial=0)), faults


def jumps(seed: int, count: int) -> np.ndarray:
    """Halve the range of the cutter's loads around letting go, 40 times. For each layout that crosses from holding
    to letting go, returns the step of the hold margin that is left between the two sides, in N."""
    solver, loading = random_layouts(seed, count)

    def margin(share: np.ndarray) -> np.ndarray:
        found = solver.solve(loading._replace(cut_force=loading.cut_force * share[:, None, None]), peak=False).responses
        return found.get("hold_margin_N", found["min_reaction_N"])

    low, high = np.zeros(count), np.full(count, 100.0)
    crosses = (margin(low) > 0) & (margin(high) < 0)
    for _ in range(40):
        holds = margin(middle := (low + high) / 2) >= 0
        low, high = np.where(holds, middle, low), np.where(holds, high, middle)
    return (margin(low) - margin(high))[crosses]
