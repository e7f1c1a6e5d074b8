"""What the fixture solver's runs cost, from the model's size. The rates are rough, for one core."""

from surrofem.core.protocols import Cost
from surrofem.fem.model import Model
from surrofem.fem.spec.fixture import FixtureSpec

SETUP_S = 1e-5  # for each unknown and stage
BALANCE_S = 4e-9  # for each state and pair of channels
LAW_TIMES = 8  # as much, where contacts may open or slide
PEAK_S = 2e-9  # for each state, channel and root of the unknowns
SAMPLE_S = 4e-9  # for each state, channel and sample that is superposed


def cost_of(spec: FixtureSpec, model: Model | None) -> Cost:
    """Without a `model`, factors shape the part, and each run has a set-up of its own."""
    if model is None:
        return Cost(repeatable=True)
    unknowns, channels = model.mesh.nodes.size, len(model.channels.contact)
    size = len(model.states) * channels
    run = BALANCE_S * size * channels * (1 if spec.determinate else LAW_TIMES)
    dear = {"max_deformation_um": PEAK_S * size * unknowns**0.5}
    if scatter := spec.scatter:
        solves = scatter.samples if scatter.position else 1 + len(spec.clamps)
        solves += 0 if spec.determinate else scatter.samples // 4  # those that open or slide
        dear |= dict.fromkeys(spec.chances, (solves * run + SAMPLE_S * size * scatter.samples) / len(spec.chances))
    run *= 1 + 2 * len(spec.clamps) * ("safety" in spec.release_checks)  # a search solves these load cases too
    return Cost(True, True, SETUP_S * unknowns * model.machining.stages, run, dear)
