"""Training data as an `.npz` file that NumPy alone reads, written a block at a time."""

import math
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from surrofem.campaign.results import Results
from surrofem.campaign.runs import OK
from surrofem.core.errors import InputError, SurrofemError
from surrofem.core.files import output


class Export:
    """The ok rows of a campaign, or only those that hold. `nbytes` is known before anything is written."""

    def __init__(self, results: Results, holding: bool = False, fields: bool = True) -> None:
        self._results = results
        self._chosen = results.runs.status(results.places) == OK
        holds = results.runs.holds(results.places)
        if holding and holds is not None:
            self._chosen &= holds
        self.rows = int(self._chosen.sum())
        if not self.rows:
            raise InputError(f"{results.store.folder} has no run that {'holds' if holding else 'is ok'} to export.")
        space, responses = results.space, results.runs.responses
        self.field_shapes = results.field_shapes if fields else {}
        self._small = {
            "input_names": np.array(list(space), dtype=str),
            "input_units": np.array([factor.unit for factor in space.values()], dtype=str),
            "response_names": np.array(responses, dtype=str),
            "response_units": np.array([results.manifest["units"].get(name, "") for name in responses], dtype=str),
            "plan_rows": np.flatnonzero(self._chosen),
            **({} if holds is None else {"holds": holds[self._chosen]}),
            **{f"levels_{name}": np.array(factor.levels) for name, factor in space.items() if factor.categorical},
        }
        if self.field_shapes and (layout := results.field_layout()) is not None:
            self._small |= {f"mask_{name}": mask for name, mask in layout.masks.items()}
            self._small |= {f"mesh_{name}": array for name, array in layout.mesh.items()}
            self._small |= {f"axis_{name}": axis for name, axis in layout.axes.items()}
            for name, mesh in layout.meshes.items():
                self._small |= {f"mesh_{name}_{key}": array for key, array in mesh.items()}
        self._large: dict[str, tuple[int, ...]] = {"inputs": (len(space),), "responses": (len(responses),)}
        self._large |= {f"field_{name}": shape for name, shape in self.field_shapes.items()}
        self.nbytes = sum(array.nbytes for array in self._small.values())
        self.nbytes += 8 * self.rows * sum(map(math.prod, self._large.values()))

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        large = {name: (self.rows, *shape) for name, shape in self._large.items()}
        return large | {name: array.shape for name, array in self._small.items()}

    def write(self, path: Path, force: bool = False) -> None:
        if path.suffix != ".npz":
            raise InputError(f"{path}: the name of the exported file must end in .npz.")
        with output(path, force) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            if (free := shutil.disk_usage(scratch.parent).free) < self.nbytes:
                raise SurrofemError(
                    f"{path} needs {self.nbytes / 1e9:.3g} GB, and the disk has {free / 1e9:.3g} GB free."
                )
            for name, array in self._small.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
            for name, shape in self._large.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    header = {"descr": "<f8", "fortran_order": False, "shape": (self.rows, *shape)}
                    np.lib.format.write_array_header_1_0(member, header)
                    for block in self._blocks(name):
                        member.write(np.ascontiguousarray(block, dtype="<f8").tobytes())

    def _blocks(self, name: str) -> Iterator[np.ndarray]:
        field = name.removeprefix("field_")
        for block in self._results.blocks([field] if field != name else []):
            if name == "responses":
                values = block.table[self._results.runs.responses].to_numpy(dtype=float)
            else:
                values = self._inputs(block.table) if name == "inputs" else block.fields[field]
            yield values[self._chosen[block.table.index]]

    def _inputs(self, table: pd.DataFrame) -> np.ndarray:
        """A categorical factor is given by the number of its level."""
        columns = [
            pd.Index(factor.levels).get_indexer(table[name]) if factor.categorical else table[name].to_numpy()
            for name, factor in self._results.space.items()
        ]
        return np.column_stack(columns)
