"""What the fixture solver's runs cost, from the model's size. The rates are rough, for one core."""

from surrofem.core.protocols import Cost
from surrofem.fem.model import Model
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.numbers import names_in

SETUP_S = 1e-5  # for each unknown and stage
BALANCE_S = 4e-9  # for each state and pair of channels
LAW_TIMES = 8  # as much, where contacts may open or slide
PEAK_S = 2e-9  # for each state, channel and root of the unknowns
SAMPLE_S = 4e-9  # for each state, channel and sample that is superposed
SOLID_SETUP_S = 8e-5  # for each unknown, and as much again for the table
SOLID_PADS_S = 1.2e-5  # placing a layout's pads and reading the table, for each root of the unknowns
SOLID_SOLVE_S = 1e-5  # for each unknown, in place of that where there is no table
SOLID_PEAK_S = 5e-8  # for each state and unknown


def cost_of(spec: FixtureSpec, model: Model | None) -> Cost:
    """Without a `model`, factors shape the part, and each run has a set-up of its own."""
    if model is None:
        return Cost(repeatable=spec.dimension == 2)
    unknowns, channels = model.mesh.nodes.size, len(model.channels.contact)
    size = len(model.states) * channels
    run = BALANCE_S * size * channels * (1 if spec.determinate else LAW_TIMES)
    dear = {"max_deformation_um": PEAK_S * size * unknowns**0.5}
    setup, pads = SETUP_S * unknowns * model.machining.stages, 0.0  # `pads` is shared by a layout's load cases
    if spec.dimension == 3:
        tabulated = spec.influence != "back-substitution"
        setup = SOLID_SETUP_S * unknowns * (1 + tabulated)
        pads = SOLID_PADS_S * max(unknowns, 30_000) ** 0.5 if tabulated else SOLID_SOLVE_S * unknowns
        pads += SOLID_PEAK_S * unknowns * model.machining.stages * 2 * bool(names_in(spec.part.residual_stress))
        dear["max_deformation_um"] = SOLID_PEAK_S * unknowns * len(model.states)
    if scatter := spec.scatter:
        solves = scatter.samples if scatter.position else 1 + len(spec.clamps)
        solves += 0 if spec.determinate else scatter.samples // 4  # those that open or slide
        seconds = solves * run + SAMPLE_S * size * scatter.samples + pads * (scatter.samples if scatter.position else 1)
        dear |= dict.fromkeys(spec.chances, seconds / len(spec.chances))
    safety = "safety" in spec.release_checks  # a search solves its load cases too
    return Cost(True, True, setup, run * (1 + 2 * len(spec.clamps) * safety) + pads * (1 + safety), dear)
