"""Parsing a column name, or a cell of a drug column, into a drug and a kind of result."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, lru_cache
from typing import NamedTuple

from sitekit.readers.organisms import MRSA_TESTS
from sitekit.readers.vocabulary import get_drug_codes, get_drug_names, get_word_categories, list_spellings
from sitekit.tables.cells import normalize_text
from sitekit.tables.table import get_column_key
from sitekit.targets import Target

_WHONET_COLUMN = re.compile(r"(?P<code>[a-z]{3})_[a-z](?P<method>[dme])(?P<potency>[\d_.]*)")
_VITEK_MIC_COLUMN = re.compile(r"[a-z]{1,4}\d{1,2}-(?P<name>[^-]+)")
_CEFOXITIN_POTENCIES = ("", "30")  # µg; the breakpoint applies to no other disc
_MIN_SUBSTRING_LENGTH = 4


class ResultKind(StrEnum):
    """What a result column holds. The values are categories of the vocabulary."""

    INTERPRETATION = "interpretation"
    MIC = "mic"
    ZONE = "zone"
    SCREEN = "screen"
    GENOTYPE = "genotype"
    FLAG = "flag"


@dataclass(frozen=True)
class ResultHeader:
    """A parsed name. If it is not `is_exact`, it has other words too, and the other fields are what it mentions."""

    target_tests: tuple[str, ...] = ()  # canonical names
    other_drugs: tuple[str, ...] = ()
    kinds: frozenset[str] = frozenset()
    is_exact: bool = False
    is_negated: bool = False

    @property
    def kind(self) -> ResultKind | None:
        """The most specific kind. The interpretation of a measurement is an interpretation."""
        order = (
            ResultKind.GENOTYPE,
            ResultKind.SCREEN,
            ResultKind.INTERPRETATION,
            ResultKind.MIC,
            ResultKind.ZONE,
            ResultKind.FLAG,
        )
        return next((kind for kind in order if kind in self.kinds), None)

    @property
    def is_target_result(self) -> bool:
        """Whether the name is exactly a result for the target."""
        return self.is_exact and bool(self.target_tests) and not (self.other_drugs or self.is_negated)

    @property
    def is_generic_result(self) -> bool:
        """Whether the name is exactly a result, with no drug."""
        return self.is_exact and not (self.target_tests or self.other_drugs or self.is_negated)


class _Token(NamedTuple):
    category: str  # "drug", or a category of the vocabulary's words
    drug: str = ""


@cache
def _get_tokens(target: Target) -> dict[str, _Token]:
    drugs = dict.fromkeys(list_spellings(target.drug), target.drug) | get_drug_codes() | get_drug_names()
    return {key: _Token(category) for key, category in get_word_categories("words").items()} | {
        key: _Token("drug", drug) for key, drug in drugs.items()
    }


def _segment_key(key: str, tokens: Mapping[str, _Token]) -> list[_Token] | None:
    """Split `key` into the fewest tokens, or return None if it does not consist of tokens."""
    segmentations: dict[int, list[_Token]] = {0: []}
    for stop in range(1, len(key) + 1):
        candidates = [
            [*prefix, tokens[key[start:stop]]] for start, prefix in segmentations.items() if key[start:stop] in tokens
        ]
        if candidates:
            segmentations[stop] = min(candidates, key=len)
    return segmentations.get(len(key)) or None


@lru_cache(maxsize=4096)
def parse_result_header(name: str, target: Target) -> ResultHeader:
    """Parse `name`."""
    text = normalize_text(name)
    key = get_column_key(text)
    tokens = _get_tokens(target)
    words = [get_column_key(word) for word in re.findall(r"[^\W_]+", text)]
    whonet = _WHONET_COLUMN.fullmatch(text)
    if whonet and (drug := get_drug_codes().get(whonet["code"])):
        found: list[_Token] | None = [
            _Token("drug", drug),
            _Token(ResultKind.ZONE if whonet["method"] == "d" else ResultKind.MIC),
        ]
        is_exact = drug != "cefoxitin" or whonet["potency"] in _CEFOXITIN_POTENCIES
    else:
        found = _segment_key(key, tokens)
        # A sign or question mark qualifies the name, as in "MRSA-" or "MRSA?".
        is_exact = found is not None and not text.endswith(("-", "?"))
        vitek = _VITEK_MIC_COLUMN.fullmatch(text)
        if vitek and (token := tokens.get(get_column_key(vitek["name"]))) and token.drug:
            found, is_exact = [token, _Token(ResultKind.MIC)], True
    if found is None:
        found = [tokens[word] for word in words if word in tokens]
        found += [_Token("drug", drug) for spelling, drug in _find_drug_substrings(key, target)]
    drugs = dict.fromkeys(token.drug for token in found if token.drug)
    target_tests = MRSA_TESTS if target.is_mrsa else {target.drug}
    categories = {token.category for token in found}
    return ResultHeader(
        target_tests=tuple(drug for drug in drugs if drug in target_tests),
        other_drugs=tuple(drug for drug in drugs if drug not in target_tests),
        kinds=frozenset(categories.intersection(ResultKind) | ({ResultKind.SCREEN} if "oxsf" in words else set())),
        is_exact=is_exact,
        is_negated="negation" in categories or text.endswith("-"),
    )


def _find_drug_substrings(key: str, target: Target) -> Iterator[tuple[str, str]]:
    if len(key) < _MIN_SUBSTRING_LENGTH or key[1:].isdecimal():
        return
    for spelling, drug in (dict.fromkeys(list_spellings(target.drug), target.drug) | get_drug_names()).items():
        if spelling in key and (len(spelling) > _MIN_SUBSTRING_LENGTH or spelling == "mrsa" or not spelling.isascii()):
            yield spelling, drug
