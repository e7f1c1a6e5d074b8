"""Between a method and the solver: what gets evaluated, what it costs, and what is remembered."""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError
from surrofem.core.expression import Expression
from surrofem.core.factors import Space
from surrofem.core.names import RESERVED
from surrofem.core.protocols import Advance, Evaluate
from surrofem.optimize.judge import Judge
from surrofem.optimize.leaders import SEPARATION, Leaders, places_of
from surrofem.optimize.merit import COST, VIOLATION, ranking
from surrofem.optimize.method import Method
from surrofem.optimize.spec import OptimizeSpec as Goal

BARRED = 1e100  # scales the violation of a point that is not worth solving, to rank it behind any solved one
MOST_IDLE_BATCHES = 200
AS_EVALUATED = "objective (as evaluated)"  # among the leaders, a factor or response that is itself called "objective"


@dataclass(frozen=True)
class Optimum:
    """The best evaluated point or, if `feasible` is false, the nearest miss.

    `best` has its factors and responses as they were evaluated; only factors, if no point met the constraints among
    them. `history` has a row per batch: `evaluations` so far, and the `best` feasible objective so far, NaN until
    there is one. `leaders` has up to ten distinct good points, best first: `objective`, factors and responses.
    """

    best: dict[str, Any]
    feasible: bool
    evaluations: int
    history: pd.DataFrame
    leaders: pd.DataFrame = field(default_factory=pd.DataFrame)


class Record:
    """Evaluates what methods ask for, and remembers the best points that any of them saw.

    Points that break a constraint among factors cost nothing. Nor do repeated ones, if asked to `remember`.
    """

    def __init__(
        self,
        evaluate: Evaluate,
        space: Space,
        goal: Goal,
        advance: Advance | None = None,
        remember: bool = False,
        separation: float = SEPARATION,
    ) -> None:
        self.spent = 0
        self._evaluate, self._space, self._goal, self._advance = evaluate, space, goal, advance
        self._judge, self._gate = Judge(goal), _gate(goal, space)
        self._seen: dict[bytes, list[float]] | None = {} if remember else None
        self._leaders = Leaders(separation)
        self._best: tuple[pd.DataFrame, int] | None = None
        self._merit = [np.inf, np.inf]
        self._history: list[tuple[int, float]] = []
        self.known = np.empty((0, len(space))), np.empty((0, 2))  # the places and merits of what was included
        self._names = pd.Index(list(space))
        continuous = all(factor.count is None for factor in space.values())
        self._bounds = np.array([factor.bounds for factor in space.values()]).T if continuous else None

    def run(self, method: Method, until: int, batches: int | None = None) -> None:
        """Go on until `until` evaluations are spent, for at most `batches`, or else while new points come up."""
        made = idle = 0
        while self.spent < until and (idle < MOST_IDLE_BATCHES if batches is None else made < batches):
            before = self.spent
            method.tell(self._merits(method.ask(), until - before))
            made, idle = made + 1, idle + 1 if self.spent == before else 0

    def include(self, solved: pd.DataFrame, counted: bool = False) -> None:
        """Take runs that were made before as candidates."""
        merit, places = self._judge(solved), places_of(solved, self._space)
        self.spent += len(solved) * counted
        self._note(solved, places, merit)
        self.known = (places, merit) if self._bounds is not None else self.known
        if self._seen is not None:
            self._seen.update(zip(_keys(places), merit.tolist(), strict=True))

    def optimum(self) -> Optimum:
        assert self._best is not None
        table, row = self._best
        best = _plain(table.iloc[row : row + 1])
        rows, cost = self._leaders.best()
        leaders = _plain(pd.concat(rows, ignore_index=True)) if rows else best.iloc[:0]
        if "objective" in leaders:
            leaders = leaders.rename(columns={"objective": AS_EVALUATED})
        leaders.insert(0, "objective", self._goal.sign * cost)
        history = pd.DataFrame(self._history, columns=["evaluations", "best"])
        values = dict(zip(map(str, best.columns), best.to_numpy(dtype=object)[0].tolist(), strict=True))
        return Optimum(values, self._merit[VIOLATION] == 0, self.spent, history, leaders)

    def _points(self, unit: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        if self._bounds is None:
            points = self._space.from_unit(unit)
            return points, places_of(points, self._space)
        low, high = self._bounds  # a frame of one block is built many times faster than one of separate columns
        return pd.DataFrame(np.minimum(low + unit * (high - low), high), columns=self._names, copy=False), unit

    def _merits(self, unit: np.ndarray, allowed: int) -> np.ndarray:
        points, places = self._points(unit)
        if self._gate is None and self._seen is None and len(unit) <= allowed:
            return self._solve(points, places)
        merit, rows = np.full((len(unit), 2), np.inf), np.arange(len(unit))
        if self._gate is not None:
            violation = self._gate(points)[:, VIOLATION]
            rows = np.flatnonzero(violation == 0)
            merit[:, VIOLATION] = np.where(violation == 0, np.inf, BARRED * (1 + np.minimum(violation, BARRED)))
            if not self._history and not len(rows):
                self._consider(points, merit)
        if self._seen is not None and len(rows):
            merit[rows] = self._recall(points, places, rows, allowed)
        elif len(rows := rows[:allowed]):
            merit[rows] = self._solve(points.take(rows).reset_index(drop=True), places[rows])
        return merit

    def _recall(self, points: pd.DataFrame, places: np.ndarray, rows: np.ndarray, allowed: int) -> list[list[float]]:
        seen, keys = self._seen, _keys(places[rows])
        assert seen is not None
        new = {key: row for key, row in zip(keys, rows.tolist(), strict=True) if key not in seen}
        if fresh := list(new.values())[:allowed]:
            merit = self._solve(points.take(fresh).reset_index(drop=True), places[fresh])
            seen.update(zip(new, merit.tolist(), strict=False))
        return [seen.get(key, [np.inf, np.inf]) for key in keys]

    def _solve(self, points: pd.DataFrame, places: np.ndarray) -> np.ndarray:
        table = self._evaluate(points)
        if len(table) != len(places):
            raise InputError(f"optimize: {len(places)} points were to be evaluated, and {len(table)} rows came back.")
        merit = self._judge(table)
        self.spent += len(merit)
        self._note(table, places, merit)
        if self._advance is not None:
            self._advance(len(merit))
        return merit

    def _note(self, table: pd.DataFrame, places: np.ndarray, merit: np.ndarray) -> None:
        if not self._history:
            self._best = None  # any solved point, even a failed one, says more than a barred one
        self._consider(table, merit)
        self._leaders.add(table, places, merit[:, COST])
        feasible = self._merit[VIOLATION] == 0
        self._history.append((self.spent, self._goal.sign * self._merit[COST] if feasible else np.nan))

    def _consider(self, table: pd.DataFrame, merit: np.ndarray) -> None:
        row = int(ranking(merit)[0])
        if self._best is None or merit[row].tolist() < self._merit:
            self._best, self._merit = (table, row), merit[row].tolist()


def _gate(goal: Goal, space: Space) -> Judge | None:
    """A judge of the constraints among factors alone, if there are any."""
    among = tuple(constraint for constraint in goal.subject_to if constraint.names <= set(space.numeric))
    unsolved: Any = SimpleNamespace(objective=Expression(0), sign=1.0, subject_to=among)
    return Judge(unsolved) if among else None


def _keys(places: np.ndarray) -> list[bytes]:
    return np.ascontiguousarray(places.round(13)).view(f"V{8 * places.shape[1]}").ravel().tolist()


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    reserved = [name for name in RESERVED if name in table]
    return table.drop(columns=reserved) if reserved else table
