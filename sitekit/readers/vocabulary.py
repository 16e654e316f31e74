"""The names in `vocabulary.toml`, as column keys."""

import tomllib
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from sitekit.tables.table import get_column_key


@cache
def load_vocabulary() -> dict[str, Any]:
    """Return the parsed data file."""
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@cache
def get_column_tiers(role: str) -> tuple[frozenset[str], ...]:
    """Return the keys of the columns that can have `role`, in tiers of descending preference."""
    vocabulary = load_vocabulary()

    def expand_name(name: str) -> list[str]:
        suffixes = vocabulary["number_suffixes"] if name.endswith("#") else [""]
        return [get_column_key(name.removesuffix("#")) + suffix for suffix in suffixes]

    return tuple(frozenset(chain.from_iterable(map(expand_name, tier))) for tier in vocabulary["columns"][role])


def get_column_names(*roles: str) -> frozenset[str]:
    """Return the keys of every column that can have one of `roles`."""
    return frozenset().union(*chain.from_iterable(map(get_column_tiers, roles)))


@cache
def get_word_categories(section: str) -> dict[str, str]:
    """Map the key of each word in `section` to its category."""
    return {get_column_key(word): category for category, words in load_vocabulary()[section].items() for word in words}


def list_spellings(drug_name: str) -> set[str]:
    """Return the keys of `drug_name` with the endings and single l of other European languages."""
    key = get_column_key(drug_name)
    return {stem + ending for stem in (key, key.replace("ll", "l")) for ending in ("", "e", "a")}


@cache
def get_drug_names() -> dict[str, str]:
    """Map the key of every spelling of a drug to its canonical name."""
    drugs = load_vocabulary()["drugs"]
    return {
        key: drug
        for drug, entry in drugs.items()
        for name in (drug, *entry.get("names", ()))
        for key in list_spellings(name)
    }


@cache
def get_drug_codes() -> dict[str, str]:
    """Map the key of every drug code to its canonical name."""
    return {code: drug for drug, entry in load_vocabulary()["drugs"].items() for code in entry.get("codes", ())}
