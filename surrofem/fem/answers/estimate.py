"""An estimate of numerical error, as plain data."""

from dataclasses import dataclass

from surrofem.core.wording import percent

TARGET = 0.02  # the relative error to which a default mesh and default steps are refined
MESH, CELLS, STEPS = "the mesh", "the flats' cells and the mesh", "the number of load steps"
_REMEDIES = {
    MESH: "give a smaller mesh.size or a higher mesh.refine",
    CELLS: "give the flats more cells",
    STEPS: "give the cuts more steps",
}
DISPLACEMENTS = {"max_deformation_um": "largest deformation", "surface_error_um": "surface error"}


@dataclass(frozen=True)
class Estimate:
    """How far the responses may be from those of an endlessly fine mesh, or of endlessly many load steps."""

    source: str  # MESH, STEPS or, where they err more than the mesh, CELLS
    errors: dict[str, float]  # by response, in its own unit, not negative; empty if there is no estimate
    relative: float | None  # the larger error of the two displacement responses, each as a share of itself
    note: str  # how it was found or, without an estimate, why there is none: a clause without a full stop
    basis: str = "the largest deformation"  # what `relative` is a share of
    doubts: tuple[str, ...] = ()  # the verdicts that the error could overturn, such as "the layout holds"
    lesser: tuple[float, str] = (0.0, "")  # the other displacement response's share, and its basis

    @property
    def small(self) -> bool:
        return self.relative is not None and self.relative <= TARGET and not self.doubts

    @property
    def sentence(self) -> str:
        if self.relative is None:
            return f"The error from {self.source} is not estimated: {self.note}."
        size = f"about {percent(self.relative)}" if self.relative >= 1e-4 else "under 0.01 %"
        doubts = f" That leaves open whether {' and whether '.join(self.doubts)}." if self.doubts else ""
        share, basis = self.lesser
        also = f" and {percent(share)} of {basis}" if share > TARGET else ""
        remedy = "" if self.small else f" Before you rely on it or rank close layouts, {_REMEDIES[self.source]}."
        return f"The error from {self.source} is {size} of {self.basis}{also} ({self.note}).{doubts}{remedy}"
