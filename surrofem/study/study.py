"""A study: the stages, joined by what its file says."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import pandas as pd

from surrofem.core.errors import InputError, blame
from surrofem.core.protocols import DEFAULT_SEED, Simulator
from surrofem.core.schema import parse
from surrofem.core.tables import given_table
from surrofem.doe.spec import CLASSICAL, DesignSpec
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.study.cases import find_study
from surrofem.study.file.reading import read_study
from surrofem.study.file.simulators import make_simulator
from surrofem.study.file.study_file import StudyFile
from surrofem.study.runs.labels import labelled, labels_of
from surrofem.study.runs.plans import PlannedRuns, make_sheet

if TYPE_CHECKING:
    from surrofem.core.dataset import Dataset
    from surrofem.fem.answers.assessment import Assessment
    from surrofem.fem.simulator import FixtureSimulator
    from surrofem.fem.solution import Solution
    from surrofem.optimize.spec import OptimizeSpec
    from surrofem.report.calibration import Calibration
    from surrofem.report.findings import Findings
    from surrofem.study.runs.campaigns import Request
    from surrofem.study.runs.listing import ListingCampaign
    from surrofem.study.search.risk import Risk
    from surrofem.surrogate.model import Surrogate
    from surrofem.surrogate.validation import Validation

Table: TypeAlias = pd.DataFrame | str | Path
STREAMED_VALUES = 1_000_000  # runs times factors, in one block of a plan that is being written


def load(study: str | Path) -> "Study":
    """Open a study file, or a bundled case by its name."""
    return Study(read_study(find_study(study)), str(study))


class Study:
    """Tables in and out are pandas data frames with the same columns as the files."""

    def __init__(self, file: StudyFile, reference: str) -> None:
        self.file, self.space, self.reference = file, file.space, reference
        self.name, self.default_folder = file.name, Path(f"{file.name}-results")

    def __repr__(self) -> str:
        return f"Study({self.reference!r}, factors={list(self.space)})"

    @cached_property
    def simulator(self) -> Simulator:
        file = self.file
        with blame(file.path):
            if file.simulator is None:
                raise InputError("it has no [simulator] section, so there is nothing to solve.")
            in_goal = set[str]().union(*(one.names for one in (file.optimize, *file.constraints) if one))
            return make_simulator(file.simulator, file.path.parent, self.space, file.responses, in_goal)

    @property
    def fixture(self) -> "FixtureSimulator":
        """The simulator, for what only a fixture study can do."""
        if not isinstance(self.file.simulator, FixtureSpec):
            raise InputError(f"{self.file.path} describes no fixture, so it has no layout to solve or draw.")
        return cast("FixtureSimulator", self.simulator)

    @property
    def mesh_notes(self) -> tuple[str, ...]:
        """What was chosen for a fixture whose file leaves the mesh open; otherwise nothing."""
        return tuple(self.simulator.notes)

    def design(self, runs: int | None = None, seed: int = DEFAULT_SEED, augment: Table | None = None) -> pd.DataFrame:
        """The plan of `[design]` in real units, after the runs of `augment` if given.

        A simulator's plan has one column per factor. A physical one also has `run` and empty responses.
        """
        return pd.concat(self.sheet(runs, seed, augment).blocks, ignore_index=True)

    def sheet(
        self,
        runs: int | None = None,
        seed: int = DEFAULT_SEED,
        augment: Table | None = None,
        *,
        stream: bool = False,
        folder: str | Path | None = None,
        workers: int | None = None,
    ) -> PlannedRuns:
        """The same plan with its diagnostics. An outside solver's narrowing trials are stored in `folder`."""
        design, rows = self._design(runs), STREAMED_VALUES // max(len(self.space), 1) if stream else None
        if augment is not None and runs is None and design.kind in CLASSICAL:
            design = design.model_copy(update={"runs": None})  # the file's number is that of the first block
        if design.narrow is None:
            return make_sheet(self.file, design, seed, None, augment, rows)
        with self.campaign(None if self.simulator.cost.repeatable else folder, workers) as campaign:
            sheet = make_sheet(self.file, design, seed, campaign, augment, rows)
        for note in campaign.reuse_notes():
            logging.getLogger("surrofem").info(note)
        return sheet

    def _design(self, runs: int | None, until_holding: bool = False) -> DesignSpec:
        keys = self.file.design.model_dump(exclude_unset=True)
        keys |= ({} if runs is None else {"runs": runs}) | ({"until_holding": True} if until_holding else {})
        return parse(DesignSpec, keys, "design", self.space.numeric)

    def campaign(
        self,
        folder: str | Path | None,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: bool = False,
        fresh: bool = False,
    ) -> "ListingCampaign":
        """The simulator with its workers and a folder's store, to use in a `with` block."""
        from surrofem.study.runs.listing import ListingCampaign

        folder = None if folder is None else Path(folder)
        return ListingCampaign(self.simulator, self.space, folder, workers, scheduler, progress, fresh=fresh)

    def request(self, table: Table | None, runs: int | None, until_holding: bool, **options: Any) -> "Request":
        """What `simulate` is asked to do, checked before any work starts."""
        from surrofem.study.runs.campaigns import Request

        if table is not None and (runs is not None or until_holding):
            raise InputError("a given plan has its own runs; leave out the number of runs and until-holding.")
        source = None if isinstance(table, pd.DataFrame) else table
        if table is not None:
            whole, name = given_table(table, "the table")
            options["labels"] = labels_of(whole, table, [*self.space, *self.simulator.responses])
            table = self.file.reach.select(whole, name)
        return Request(self._design(runs, until_holding), table, source=source, **options)

    def simulate(
        self,
        table: Table | None = None,
        folder: str | Path | None = None,
        *,
        runs: int | None = None,
        until_holding: bool = False,
        fields: bool = False,
        fresh: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        seed: int = DEFAULT_SEED,
        force: bool = False,
        progress: bool = False,
    ) -> pd.DataFrame:
        """Solve each row of `table`, by default the study's own plan. Works in memory unless given a folder.

        In a folder, runs are stored as they end, with their `fields` on request, and only what is new is solved.
        After `fresh`, which solves everything again, the table's `attrs["differences"]` says what changed.
        Its `attrs["reuse"]` says how many runs came from the store, if any did.
        """
        from surrofem.study.runs import campaigns

        request = self.request(table, runs, until_holding, seed=seed, fields=fields, force=force)
        if fields and folder is None:
            raise InputError("fields are stored in a folder; name one.")
        with self.campaign(folder, workers, scheduler, progress, fresh) as campaign:
            if folder is None and not (table is None and request.design.until_holding):
                if (plan := request.table) is None:
                    plan = pd.concat(make_sheet(self.file, request.design, seed, campaign).blocks, ignore_index=True)
                solved = campaign.evaluate(plan, label="Simulating").table
            else:
                results = campaigns.simulate(self.file, campaign, request)
                solved = results.table()
                if results.differences is not None:
                    solved.attrs["differences"] = results.differences
            if reuse := campaign.reuse_notes():
                solved.attrs["reuse"] = tuple(reuse)
        solved = next(labelled([solved], request.labels))
        return solved.set_axis(table.index) if isinstance(table, pd.DataFrame) else solved

    def solve(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> "Solution":
        """One fixture layout in full: its verdict, and the reactions and displacements of every state."""
        point = self.file.point({**(values or {}), **named})
        with blame(self.file.path):
            return self.fixture.solve(point)

    def assess(self, solution: "Solution", estimate_error: bool = True) -> "Assessment":
        """A solved layout's surface profile, pressures, stress, least clamp forces and numerical errors."""
        with blame(self.file.path):
            return self.fixture.assess(solution, estimate_error, self.space)

    def compare(self, layouts: "Table | Mapping[Any, Mapping[str, Any]]") -> pd.DataFrame:
        """A row of answers for each named layout: from a table with a column of labels, or from values by label."""
        from surrofem.study.comparing import comparison_table, solve_each

        return comparison_table(solve_each(self.file, self.fixture, layouts, False))

    def _in_full(self, best: Mapping[str, Any], solved_by: Any) -> dict[str, Any]:
        """The `solution` and `assessment` of an optimum, if it is a fixture's layout."""
        if not isinstance(self.file.simulator, FixtureSpec):
            return {}
        fixture: FixtureSimulator = solved_by or self.fixture
        with blame(self.file.path):
            solution = fixture.solve(self.file.point({name: best[name] for name in self.space}))
            fresh = {name: best[name] for name in fixture.probabilities if name in best}
            solution = replace(solution, responses={**solution.responses, **fresh})
            assessment = None if solution.reason else fixture.assess(solution, True, self.space)
        return {"solution": solution, "assessment": assessment}

    def dataset(self, seed: int = DEFAULT_SEED) -> "Dataset":
        """The runs that `[data]` names. The `seed` matters only to those sampled from a network."""
        from surrofem.study.runs.measured import study_runs

        return study_runs(self.file, seed)

    def validate(
        self,
        model: Any,
        response: str | Sequence[str] | None = None,
        *,
        runs: int | None = None,
        folder: str | Path | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        seed: int = DEFAULT_SEED,
        progress: bool = False,
    ) -> "Validation":
        """Score a model, as `surrofem.validate` takes it, against fresh solver runs or the study's `[data]`.

        A `folder` stores the runs, and its campaign's points count as trained on.
        """
        from surrofem.study.models import validating
        from surrofem.study.runs.outdated import EVERY_OUTPUT, Outdated

        responses = [response] if isinstance(response, str) else list(response or ())
        if self.file.data is not None:
            data = self.dataset(seed)
            return validating.against_table(model, data.table, responses, space=data.space)
        with (
            self.campaign(folder, workers, scheduler, progress) as campaign,
            Outdated(campaign.folder, (), EVERY_OUTPUT if campaign.retired() else (), False, campaign, [model]),
        ):
            plan = validating.stored_plan(campaign)
            found = validating.against_solver(self.file, campaign, model, responses, runs, seed, plan)
        if found is None:
            raise InputError(f"{self.file.path}: the model was trained on every allowed point, so none is fresh.")
        return replace(found, notes=(*found.notes, *campaign.reuse_notes()))

    def goal(self, **keys: Any) -> "OptimizeSpec":
        """`[optimize]` with the study's constraints, and with `keys` that are not None in place of the file's."""
        with blame(self.file.path):
            return self.file.goal({name: value for name, value in keys.items() if value is not None})

    def optimize(
        self,
        folder: str | Path | None = None,
        *,
        model: "Surrogate | str | Path | None" = None,
        fresh: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        seed: int = DEFAULT_SEED,
        force: bool = False,
        progress: bool = False,
        **keys: Any,
    ) -> "Findings":
        """Find the best feasible point. `keys` are those of `[optimize]`, such as `budget` and `method`.

        A `model` is searched in place of the solver, which then confirms. Works in memory unless given a folder.
        """
        from surrofem.study.job import Job
        from surrofem.study.optimize_alone import optimize_alone

        job = Job(self.file, self.reference, seed, force, self._in_full)
        place = None if folder is None else Path(folder)
        if self.file.simulator is None:
            return optimize_alone(job, None, place, self.goal(**keys), keys, model)
        with self.campaign(place, workers, scheduler, progress, fresh) as campaign:
            return optimize_alone(job, campaign, place, self.goal(**keys), keys, model)

    def risk(
        self,
        values: Mapping[str, Any],
        folder: str | Path | None = None,
        *,
        budget: int | None = None,
        fresh: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        seed: int = DEFAULT_SEED,
        progress: bool = False,
    ) -> "Risk":
        """The chance that scatter about `values` breaks `subject_to`. Works in memory unless given a folder."""
        from surrofem.study.search.risk import check_risk, risk_at

        point, simulator = self.file.point(values), self.simulator
        with blame(self.file.path):
            goal = self.file.limits(budget)
        limits = [one for limit in goal.subject_to for one in limit.excesses]
        check_risk(self.file, simulator, limits)
        with self.campaign(folder, workers, scheduler, progress, fresh) as campaign:
            found = risk_at(self.file, campaign, point, limits, goal.budget, seed, goal.cheap, goal.batch)
            return replace(found, reuse=tuple(campaign.reuse_notes()))

    def calibrate(
        self,
        table: Table,
        fixed: Mapping[str, Any] | None = None,
        folder: str | Path | None = None,
        *,
        budget: int | None = None,
        fresh: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        seed: int = DEFAULT_SEED,
        force: bool = False,
        progress: bool = False,
    ) -> "Calibration":
        """Find the factors, other than the `fixed` ones, at which the solver matches a measured table."""
        from surrofem.study.calibration.calibrating import calibrate
        from surrofem.study.calibration.measurements import Measurements

        measured = Measurements(self.file, table, fixed or {})
        with self.campaign(folder, workers, scheduler, progress, fresh) as campaign:
            return calibrate(self.file, campaign, measured, budget, seed, force)

    def run(
        self,
        folder: str | Path | None = None,
        *,
        fresh: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        seed: int = DEFAULT_SEED,
        force: bool = False,
        progress: bool = False,
    ) -> "Findings":
        """The whole line, from the plan to the report. The folder defaults to `NAME-results`."""
        from surrofem.study.job import Job
        from surrofem.study.pipeline import run_line, run_measured

        folder = Path(folder or self.default_folder)
        job = Job(self.file, self.reference, seed, force, self._in_full, workers, progress)
        if self.file.data is not None:
            return run_measured(job, folder)
        with self.campaign(folder, workers, scheduler, progress, fresh) as campaign:
            return run_line(job, campaign)
