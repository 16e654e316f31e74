"""Exact recognition of organism names, and of the target that a user names."""

import re
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

from sitekit.readers.records import Susceptibility
from sitekit.readers.vocabulary import get_drug_codes, get_drug_names, load_vocabulary
from sitekit.tables.cells import normalize_text
from sitekit.tables.table import get_column_key
from sitekit.targets import MRSA_TARGET, Target
from sitekit_calibration.errors import InputError

MRSA_TESTS = frozenset({"mrsa", "oxacillin", "cefoxitin", "methicillin", "flucloxacillin", "meca"})
_LIBRARY_PREFIX = re.compile(r"^\d+_")
# A library entry or control strain: a culture collection, its number, and perhaps the contributor's initials.
_STRAIN_SUFFIX = re.compile(r"\s+(atcc|dsm|nctc|ccug|lmg|cip)[\s_]*\d+t?(_qc)?(\s+[a-z]{3})?$")
_MIXTURE_MARK = re.compile(r"[+&/?!]")
_RESISTANCE_QUALIFIERS = {
    Susceptibility.RESISTANT: ("mrsa", "methicillinresistant", "meticillinresistant"),
    Susceptibility.SUSCEPTIBLE: (
        "mssa",
        "methicillinsusceptible",
        "methicillinsensitive",
        "meticillinsusceptible",
        "meticillinsensitive",
    ),
}


class OrganismMatch(NamedTuple):
    """Whether a name is the target organism, and the result that a name such as MRSA implies."""

    is_target: bool
    implied_result: Susceptibility | None = None


@cache
def _get_organism_keys(organism: str) -> dict[str, Susceptibility | None]:
    genus, _, species = organism.partition(" ")
    names = [organism, f"{genus[0]} {species or genus[1:]}", *load_vocabulary()["organisms"].get(organism, ())]
    names += [f"{name} {rank} {species}" for name in names for rank in ("subsp", "ssp", "ss", "subspecies")]
    keys: dict[str, Susceptibility | None] = dict.fromkeys(map(get_column_key, names))
    if organism == MRSA_TARGET.organism:
        for key, (result, qualifiers) in product(list(keys), _RESISTANCE_QUALIFIERS.items()):
            abbreviation = qualifiers[0]
            keys[abbreviation] = result
            for qualifier, suffix in product(qualifiers, ("", abbreviation)):
                keys[qualifier + key + suffix] = keys[key + qualifier + suffix] = result
    return keys


@lru_cache(maxsize=4096)
def match_organism(name: str, organism: str) -> OrganismMatch:
    """Compare `name` with the canonical `organism` and its synonyms. Any other qualifier is a mismatch."""
    text = _STRAIN_SUFFIX.sub("", remove_library_prefix(normalize_text(name)))
    keys = _get_organism_keys(organism)
    key = get_column_key(text)
    if key not in keys or _MIXTURE_MARK.search(text) or text.endswith("-"):
        return OrganismMatch(is_target=False)
    return OrganismMatch(is_target=True, implied_result=keys[key])


def remove_library_prefix(name: str) -> str:
    """Remove the number that some Biotyper libraries put before a species."""
    return _LIBRARY_PREFIX.sub("", name)


def parse_target(organism: str | None, drug: str | None, default: Target = MRSA_TARGET) -> Target:
    """Return the target with the canonical names of `organism` and `drug`, each of which defaults to `default`'s."""
    if organism is None:
        canonical_organism = default.organism
    else:
        known = (
            name
            for name in (default.organism, *load_vocabulary()["organisms"])
            if match_organism(organism, name).is_target
        )
        canonical_organism = next(known, " ".join(organism.split()).capitalize())
    if drug is None and canonical_organism != default.organism:
        raise InputError(f"The organism {canonical_organism} needs a drug or mechanism too. Add --drug NAME.")
    drug = default.drug if drug is None else drug
    key = get_column_key(drug)
    canonical_drug = get_drug_names().get(key) or get_drug_codes().get(key) or " ".join(normalize_text(drug).split())
    for option, name in (("--organism", canonical_organism), ("--drug", canonical_drug)):
        if not re.fullmatch(r"\w[\w .+/()'-]{1,63}", name):
            raise InputError(f"{option} must be a name of 2 to 64 letters, digits, spaces and hyphens, got {name!r}.")
    if canonical_organism == MRSA_TARGET.organism and canonical_drug in MRSA_TESTS:
        return MRSA_TARGET
    return Target(canonical_organism, canonical_drug)
