"""Compiling the kernels that read a table in a second process, while the first fills it. Once for each installation."""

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
            except BaseException:
                process.kill()
                raise


def rehearse(model: Model, loading: Loading) -> None:
    """Pass one invalid layout through an empty table."""
    table = Influence(model, Regions(model.mesh.nodes, subdivide=False), model.track_loads[:, :1], [0])
    first = np.zeros((1, len(model.channels.contact)), dtype=np.int64)
    pads = Pads(first, first, np.zeros((*first.shape, 1)), np.array([OFF_EDGE]))
    table.superpose(pads, loading, Solved.empty(model, 1, False, True, False), slice(0, 1))


if __name__ == "__main__":
    rehearse(*pickle.load(sys.stdin.buffer))
