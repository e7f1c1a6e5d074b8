"""Why a layout is invalid, as the small numbers that the kernels write."""

from collections.abc import Sequence

OK, OFF_EDGE, ON_CUT, OVERLAP, FREE, REDUNDANT, BARRED, UNDECIDED, NO_FACE = range(9)
KINDS = 16
CONTACTS = 1024  # a problem is kind + KINDS * (contact + CONTACTS * other contact)

_REASONS = {
    OFF_EDGE: "{0} hangs off its {2}",
    NO_FACE: "the point of {0} lies on no face of the part",
    ON_CUT: "{0} sits on material that a cut removes",
    OVERLAP: "{1} and {0} overlap",
    BARRED: "{0} is in {1}",
    UNDECIDED: "the contact solver stalled, so it is not known whether the part holds",
    FREE: "the part can move freely: the locators do not stop every translation and rotation",
    REDUNDANT: "{0} only repeats what other rigid locators do, so their reactions are not determined",
}


def describe(problem: int, names: Sequence[str], side: str) -> str:
    """The reason in words, given the names of the contacts, then of the zones; `side` is what a pad lies on."""
    contacts, kind = divmod(problem, KINDS)
    other, contact = divmod(contacts, CONTACTS)
    return _REASONS[kind].format(names[contact], names[other], side)
