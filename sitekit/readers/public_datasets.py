"""The directory layouts of DRIAMS and of the Hong Kong study."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime

from sitekit.readers.labels import LabelOptions, read_label_file
from sitekit.readers.organisms import match_organism
from sitekit.readers.records import Acquisition, DiscoveryResult, ExcludedSpectrum, Label, SourceFormat, Susceptibility
from sitekit.readers.source_path import SourcePath
from sitekit.readers.susceptibility import LabelRules
from sitekit.readers.vocabulary import get_drug_names
from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.system.files import escape_surrogates
from sitekit.tables.dialect import match_columns
from sitekit.tables.table import get_column_key
from sitekit.tables.table_file import read_table
from sitekit.targets import Target

logger = logging.getLogger(__name__)

# Of the forms that are present, the least processed one is read.
_DRIAMS_FORMS = {
    "raw": SourceFormat.TEXT,
    "binned_6000": SourceFormat.TEXT,
    "preprocessed": SourceFormat.BASELINED_TEXT,
}
_HONG_KONG_FORMS = ("spectra_raw", "spectra", "spectra_processed")
_MACHINE_SUFFIX = re.compile(r"_MALDI\d+$")
_HYGIENE_WORKSTATION = "hospitalhygiene"

type _SpectrumFiles = dict[str, tuple[SourcePath, SourceFormat]]


def read_public_dataset(
    root: SourcePath, names: Collection[str], rules: LabelRules, *, includes_hygiene: bool
) -> Iterator[DiscoveryResult] | None:
    """Read the data set in `root`, whose entries are `names`, or return None if it is not one."""
    if "id" in names and any(form in names for form in _DRIAMS_FORMS):
        return _read_driams(root, rules, includes_hygiene)
    if "index.csv" in names and any(form in names for form in _HONG_KONG_FORMS):
        return _read_hong_kong(root, rules)
    return None


def _read_hong_kong(root: SourcePath, rules: LabelRules) -> Iterator[DiscoveryResult]:
    files = _list_spectrum_files({root / form: SourceFormat.TEXT for form in _HONG_KONG_FORMS})
    index = read_label_file(root.path / "index.csv", LabelOptions(rules=rules))
    for row_number, cells in index.table.read_rows():
        label = index.read_row_label(row_number, cells)
        yield _describe_entry(
            root, files.get(label.sample_id), label, dict(zip(index.table.keys, cells, strict=True)), rules.target
        )
    yield from _exclude_unlisted(files, {cells[index.role_indexes["sample"]] for _, cells in index.table.read_rows()})


def _read_driams(root: SourcePath, rules: LabelRules, includes_hygiene: bool) -> Iterator[DiscoveryResult]:
    hospital = escape_surrogates(root.path.name)
    has_labels = False
    for year in sorted(path.name for path in (root.path / "id").iterdir() if path.is_dir()):
        files = _list_spectrum_files({root / name / year: form for name, form in _DRIAMS_FORMS.items()})
        names_by_code = {_MACHINE_SUFFIX.sub("", name): name for name in files}
        strata = {row["code"]: row for _, row, _ in _read_index(root / "id" / year / f"{year}_strat.csv")}
        listed_names = set()
        for row_number, own_row, file_digest in _read_index(root / "id" / year / f"{year}_clean.csv"):
            code = own_row["code"]
            name = code if code in files else names_by_code.get(_MACHINE_SUFFIX.sub("", code), code)
            listed_names.add(name)
            row = strata.get(code, {}) | own_row | {"hospital": hospital, "site": hospital, "year": year}
            label = replace(_read_driams_label(row, rules), row_number=row_number, file_digest=file_digest)
            is_hygiene = get_column_key(row.get("workstation", "")) == _HYGIENE_WORKSTATION
            has_labels |= label.result in (Susceptibility.RESISTANT, Susceptibility.SUSCEPTIBLE)
            yield _describe_entry(
                root,
                files.get(name),
                replace(label, is_excluded=is_hygiene and not includes_hygiene),
                row,
                rules.target,
            )
        yield from _exclude_unlisted(files, listed_names)
    if not has_labels:
        logger.warning(
            "%s has no %s labels for %s, so none of its spectra can be trained on.",
            root.display_name,
            _get_driams_drug(rules.target),
            rules.target.short_organism,
        )


def _get_driams_drug(target: Target) -> str:
    return "oxacillin" if target.is_mrsa else target.drug


def _read_driams_label(row: Mapping[str, str], rules: LabelRules) -> Label:
    drug = _get_driams_drug(rules.target)
    cell = next(
        (value for key, value in row.items() if get_drug_names().get(key) == drug or key == get_column_key(drug)), ""
    )
    # As in Weis et al. 2022, I counts as resistant unless the site says otherwise.
    intermediate = Susceptibility.RESISTANT if rules.intermediate is None else rules.intermediate
    result = {"R": Susceptibility.RESISTANT, "I": intermediate, "S": Susceptibility.SUSCEPTIBLE}.get(cell.upper())
    species = row.get("species", "")
    day = None
    with suppress(ValueError):
        day = date.fromisoformat(row.get("acquisitiondate", "")[:10])
    return Label(
        sample_id=row["code"],
        result=result if match_organism(species, rules.target.organism).is_target else Susceptibility.OTHER_ORGANISM,
        # Patient numbers restart in every year and hospital.
        patient=f"{row['hospital']}/{row['year']}/{row['patientno']}" if row.get("patientno") else "",
        episode=row.get("caseno", ""),
        day=day,
        specimen=row.get("workstation", ""),
        organism=species,
    )


def _read_index(source: SourcePath) -> Iterator[tuple[int, dict[str, str], bytes]]:
    if source.path.is_file():
        table = read_table(source.path, match_columns("code"), "a code column", source.display_name)
        for row_number, cells in table.read_rows():
            yield row_number, dict(zip(table.keys, cells, strict=True)), table.digest


def _list_spectrum_files(directories: Mapping[SourcePath, SourceFormat]) -> _SpectrumFiles:
    return {
        path.stem: (directory / path.name, source_format)
        for directory, source_format in reversed(list(directories.items()))
        for path in directory.path.glob("[!.]*.txt")
    }


def _describe_entry(
    root: SourcePath, file: tuple[SourcePath, SourceFormat] | None, label: Label, row: Mapping[str, str], target: Target
) -> DiscoveryResult:
    acquisition = (
        file[0].describe_file(file[1], file[0].compute_cache_key())
        if file
        else Acquisition(f"{root.display_name}: {label.sample_id}", label.sample_id)
    )
    acquired = datetime.combine(label.day, datetime.min.time()) if label.day else None
    acquisition = replace(
        acquisition, sample_id=label.sample_id, acquired=acquired, label=label, metadata=row, is_species_known=True
    )
    if label.result is Susceptibility.OTHER_ORGANISM:
        error = SpectrumExcludedError(
            ExclusionReason.OTHER_SPECIES, f"it is {label.organism or 'unidentified'}, not {target.short_organism}"
        )
    elif label.is_excluded:
        error = SpectrumExcludedError(ExclusionReason.SCREENING, "it is from the hospital hygiene workstation")
    elif file is None:
        error = SpectrumExcludedError(ExclusionReason.UNREADABLE, "it is in the index but has no spectrum file")
    else:
        return acquisition
    return ExcludedSpectrum.from_error(acquisition, error)


def _exclude_unlisted(files: _SpectrumFiles, listed_names: set[str]) -> Iterator[ExcludedSpectrum]:
    for name in sorted(files.keys() - listed_names):
        yield files[name][0].exclude_file(
            SpectrumExcludedError(ExclusionReason.OTHER_SPECIES, "it is not in the data set's index")
        )
