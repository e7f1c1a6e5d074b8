"""Taking a folder's earlier outputs out of sight before work starts, so that none looks current if it stops."""

import itertools
import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from surrofem.campaign.campaign import Campaign
from surrofem.campaign.store import Store
from surrofem.core.errors import InputError, SurrofemError
from surrofem.core.files import check_replaceable

PLAN, RESULTS, MODEL, SEARCH_RUNS = "plan.csv", "results.csv", "model.sfm", "search.csv"
REPORTS = ("summary.json", "report.html")
SEARCH_OUTPUTS = ("best.csv", "front.csv", "comparison.csv", "convergence.png", "front.png", "comparison.png")
EVERY_OUTPUT = (RESULTS, MODEL, SEARCH_RUNS, *REPORTS, *SEARCH_OUTPUTS)

log = logging.getLogger("surrofem")


class Outdated:
    """For the length of a `with` block, outputs wait in a new folder `outdated/N`.

    The `own` ones, which the block writes anew, are deleted once it succeeds. The `others` move only if we wrote them
    and nobody has edited them, and `inputs` never move. All return if bad input stops the block before any work.
    """

    def __init__(
        self,
        folder: Path | None,
        own: Iterable[str],
        others: Iterable[str],
        force: bool,
        campaign: Campaign | None = None,
        inputs: Iterable[object] = (),
    ) -> None:
        self._own, self._campaign = list(own), campaign
        self._paths: list[Path] = []
        if folder is None:
            return
        for name in self._own:
            check_replaceable(folder / name, force)
        kept = {Path(one).resolve() for one in inputs if isinstance(one, str | Path)}
        for path in (folder / name for name in dict.fromkeys([*self._own, *others])):
            with suppress(InputError):
                if path.is_file() and path.resolve() not in kept:
                    check_replaceable(path, path.name in self._own)
                    self._paths.append(path)
        self.place = next(path for n in itertools.count(1) if not (path := folder / "outdated" / str(n)).exists())

    def __enter__(self) -> Self:
        self._before = self._progress()
        try:
            for path in self._paths:
                self.place.mkdir(parents=True, exist_ok=True)
                path.replace(self.place / path.name)
        except OSError as error:
            self.restore()
            raise SurrofemError(
                f"{path}: cannot move it to {self.place}: {error.strerror}. If it is open in another program, close it."
            ) from None
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if not self._paths:
            return
        untouched = isinstance(error, InputError) and self._progress() == self._before
        if untouched and not any(map(Path.exists, self._paths)):
            self.restore()
        for name in self._own if error is None else ():
            (self.place / name).unlink(missing_ok=True)
        if left := [path.name for path in self._paths if (self.place / path.name).exists()]:
            log.info(f"No longer current, and moved to {self.place}: {', '.join(left)}.")
        self._tidy()

    def restore(self, names: Collection[str] | None = None) -> None:
        """Put back the named outputs, or all, unless they have been written anew."""
        for path in (path for path in self._paths if names is None or path.name in names):
            if (moved := self.place / path.name).exists() and not path.exists():
                moved.replace(path)
        self._tidy()

    def _tidy(self) -> None:
        for folder in (self.place, self.place.parent):
            with suppress(OSError):  # only empty folders go
                folder.rmdir()

    def _progress(self) -> object:
        campaign = self._campaign
        return campaign and campaign.folder and (campaign.solved, Store(campaign.folder).manifest())
