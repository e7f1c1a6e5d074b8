"""A solved layout in plain words: whether it holds, whether it meets its tolerance, and the limits of the model."""

from collections.abc import Iterator

from surrofem.fem.answers.assessment import TARGET, Estimate
from surrofem.fem.solution import Layout, Solution
from surrofem.report.blocks import Point
from surrofem.report.findings import Findings
from surrofem.report.margins import Margin, margins
from surrofem.report.words import count, percent, quantity, some, typeset

LEFT_OUT = "bending out of the plane, vibration or residual stress"
_NEEDED_LOCATORS = 3
_MOST_NAMED = 6
_LIKELY = 0.95


def contact_check(findings: Findings) -> Iterator[Point]:
    if (solution := findings.solution) is None:
        return
    if solution.reason:
        yield Point("doubt", "The layout is invalid:", f"{solution.reason}.")
        return
    kinds = margins(solution)
    if solution.holds:
        sticks = ", and slips nowhere," if solution.layout.model.channels.rough else ""
        stays = f"The part stays on every locator{sticks} through {count(len(solution.normal), 'state')}."
        yield Point("good", "The solver confirms that it holds.", " ".join([stays, *map(least_of, kinds)]))
    named = set()
    for margin in kinds:
        force, contact, _ = margin.weakest
        if force < 0 and contact not in named:  # a contact that lets go has no friction either
            named.add(contact)
            yield Point("doubt", f"The part {margin.failure}.", _failure(solution, margin))


def least_of(margin: Margin) -> str:
    force, contact, state = margin.weakest
    return f"The least {margin.noun} is {quantity(force, 'N')}, at {contact} ({state})."


def _failure(solution: Solution, margin: Margin) -> str:
    least = margin.forces.min()
    others = list(least.index[least < 0].drop(margin.weakest[1]))
    text = least_of(margin) + (f" It also {margin.failure} at {some(others, _MOST_NAMED)}." if others else "")
    if margin.noun == "reaction" and (least >= 0).sum() >= _NEEDED_LOCATORS:
        text += " The other locators might still hold the part, but a layout counts only if every one stays in touch."
    return f"{text} The deformation is therefore not physical."


def finish_check(findings: Findings) -> Iterator[Point]:
    """The tolerance and the scatter. Neither means anything for a layout that does not hold."""
    solution, assessment = findings.solution, findings.assessment
    if solution is None or not solution.holds:
        return
    if assessment is not None and (within := assessment.within_tolerance) is not None:
        tone, verb = ("good", "meets") if within else ("doubt", "misses")
        yield Point(tone, f"It {verb} the tolerance.", typeset(assessment.surface_sentence))
    if text := chances(solution):
        likely = min(value for name, value in solution.responses.items() if name.endswith("_probability")) >= _LIKELY
        yield (
            Point("good", "It stands up to scatter.", text) if likely else Point("doubt", "Scatter can upset it.", text)
        )


def chances(solution: Solution) -> str:
    """The probabilities under scatter, in a sentence. Empty without scatter."""
    if (scatter := solution.layout.spec.scatter) is None:
        return ""
    within = solution.responses.get("tolerance_probability")
    tolerance = "" if within is None else f", and that of meeting the tolerance {percent(within)}"
    holding, samples = percent(solution.responses["hold_probability"]), count(scatter.samples, "sample")
    return f"Estimated from {samples} of the scatter, the probability of holding is {holding}{tolerance}."


def model_limits(findings: Findings) -> Iterator[Point]:
    if findings.solution is None:
        return
    yield from numerical_errors(findings)
    yield Point("note", "It is a model.", f"{model_of(findings.solution.layout)} It has no {LEFT_OUT}.")


def numerical_errors(findings: Findings) -> Iterator[Point]:
    """How far the mesh and the number of load steps can be trusted."""
    solution, assessment = findings.solution, findings.assessment
    if solution is not None and not solution.layout.loading.width.all():
        text = "Displacement under a point grows without limit as the mesh is refined, so the error from the mesh "
        yield Point(
            "doubt", "Point contacts cannot converge.", text + "has no bound. Give each contact its pad's width."
        )
    elif assessment is not None and assessment.mesh_error is not None:
        yield _estimate(assessment.mesh_error, "The mesh is", "fine enough", "too coarse")
    if assessment is not None and assessment.step_error is not None and not assessment.profile.empty:
        bad = "too few" if assessment.step_error.sliver is None else "not converging"
        yield _estimate(assessment.step_error, "The load steps are", "close enough", bad)


def _estimate(estimate: Estimate, subject: str, good: str, bad: str) -> Point:
    if estimate.relative is None:
        tone, verdict = "note", "not checked"
    else:
        tone, verdict = ("good", good) if estimate.relative <= TARGET else ("doubt", bad)
    return Point(tone, f"{subject} {verdict}.", typeset(estimate.sentence))


def model_of(layout: Layout) -> str:
    """The elements and the friction, in a sentence."""
    mesh, contacts, rough = layout.model.mesh, layout.spec.contacts, layout.model.channels.rough
    order = "first" if mesh.element.order == 1 else "second"
    cells = count(len(mesh.cells), f"{order}-order {'triangle' if mesh.element.corners == 3 else 'quadrilateral'}")
    where = "every contact" if len(rough) == len(contacts) else some((contacts[at].name for at in rough), _MOST_NAMED)
    friction = f"with friction at {where}, taken to stick and checked for slip" if rough else "without friction"
    return f"Linear elastic plane stress on {cells}, {friction}."
