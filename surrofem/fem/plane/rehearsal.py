"""Compiling the contacts' kernel in a second process, while the first fills its table. Once for each installation."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from surrofem.core.compiling import awaits_compiling
from surrofem.fem.contact.pads import Pads
from surrofem.fem.contact.problems import OFF_EDGE
from surrofem.fem.kernel.equilibrium import balance
from surrofem.fem.kernel.history import through_states
from surrofem.fem.kernel.peak import extremes
from surrofem.fem.kernel.regions import Regions
from surrofem.fem.model import Model
from surrofem.fem.plane.influence import Influence
from surrofem.fem.solved import Solved
from surrofem.fem.spec.loading import Loading


@contextmanager
def rehearsing(model: Model, loading: Loading) -> Iterator[None]:
    """The block's end waits for the other process. If that fails, this one compiles as usual."""
    if not awaits_compiling(balance if model.channels.determinate else through_states):
        yield
        return
    with tempfile.TemporaryFile() as job:
        pickle.dump((model, loading), job)
        job.seek(0)
        command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
        with subprocess.Popen(command, stdin=job, stdout=quiet, stderr=quiet) as process:
            try:
                yield
                rehearse_peak(model)
            except BaseException:
                process.kill()
                raise


def rehearse_balance(model: Model, loading: Loading) -> None:
    empty, pads = _blank(model)
    Solved.empty(model, 1, False, True, False).balance(empty.table, empty.state_numbers, pads, loading, slice(0, 1))


def rehearse_peak(model: Model) -> None:
    empty, pads = _blank(model)
    extremes(empty.table, empty.fields, pads, np.zeros((1, 1, 1, 1)), model.channels.locators, np.zeros((0, 1, 1, 1)))


def _blank(model: Model) -> tuple[Influence, Pads]:
    """An empty table, and one layout that the kernels skip as invalid."""
    first = np.zeros((1, len(model.channels.contact)), dtype=np.int64)
    empty = Influence(model, Regions(model.mesh.nodes, subdivide=False), model.track_loads[:, :1], [0])
    return empty, Pads(first, first, np.zeros((*first.shape, 1)), np.array([OFF_EDGE]))


if __name__ == "__main__":
    rehearse_balance(*pickle.load(sys.stdin.buffer))
