"""Names of columns and levels: how they are compared, how files are named after them, and the units they carry."""

import re
import unicodedata
from collections.abc import Iterable

RESERVED = ("status", "reason", "holds", "extrapolated")  # columns that surrofem writes itself

_SYMBOLS = (
    "nm um mm cm m km in inch mil mm2 mm3 cm2 cm3 m2 m3 us ms s sec min h hr mg g kg t lb N kN MN lbf Nm Pa kPa MPa "
    "GPa mbar bar psi ksi W kW J kJ V kV A mA Hz kHz rpm rev tooth deg rad ° °C °F degC C K % ppm l ml mol dB HV HRC"
    " $ € £"
)
_UNITS = {symbol.casefold(): symbol for symbol in _SYMBOLS.split()} | {"pct": "%", "percent": "%", "μm": "um"}
_SYNONYMS = {"inch": "in", "sec": "s", "hr": "h", "°": "deg", "°C": "C", "degC": "C", "N/mm2": "MPa", "rev/min": "rpm"}
_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]\s*")


def fold(name: object) -> str:
    """A name or level as it is compared: stray spaces, letter case and the encoding of accents do not count."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def words(name: object) -> list[str]:
    """The words of a name in lower case: `StdOrder`, `std_order` and `Std. order` have the same."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", str(name)).casefold())


def file_stems(responses: Iterable[str]) -> list[str]:
    """A short stem for the files of each response, distinct even where the file system ignores letter case."""
    stems = [re.sub(r"\W+", "_", response).strip("_")[:60] or "response" for response in responses]
    if len(set(map(fold, stems))) < len(stems):
        return [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
    return stems


def split_unit(text: str) -> tuple[str, str]:
    """`speed (mm/min)` as `speed` and `mm/min`. The unit is empty if no brackets end the text."""
    match = _BRACKETED.fullmatch(text)
    return (match[1], match[2].strip()) if match else (text, "")


def known_unit(text: str) -> str:
    """The usual spelling of a common unit or a ratio of them; empty for any other text."""
    parts = [_UNITS.get(part.strip().casefold()) for part in text.split("/")]
    return "/".join(map(str, parts)) if all(parts) else ""


def units_differ(first: str, second: str) -> bool:
    """Whether both are known, and are not the same. A share, such as mm/rev against mm, may be left out."""
    one, other = (_SYNONYMS.get(unit, unit) for unit in (known_unit(first), known_unit(second)))
    pairs = zip(one.split("/"), other.split("/"), strict=False)
    return bool(one and other) and any(_SYNONYMS.get(a, a) != _SYNONYMS.get(b, b) for a, b in pairs)


def unit_in_name(name: str) -> str:
    """The unit that ends a name such as `feed_mm_per_min` or `feed [mm/min]`, or nothing."""
    if unit := split_unit(name)[1]:
        return unit
    *stem, last = re.split(r"[_ ]", name.replace("_per_", "/"))
    unsure = last.casefold() in ("in", "min", "a", "c", "t", "l", "h", "m", "g", "k", "v", "j", "rev", "tooth")
    return known_unit(last) if stem and not unsure and last != "n" else ""
