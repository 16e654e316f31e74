"""Traversal of files, directories and zips, and detection of each file's format from its content."""

import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from sitekit.readers.archives import extract_archive, open_archive
from sitekit.readers.bruker_metadata import ACQUISITION_FILE_NAMES, describe_bruker_acquisition, is_calibrant
from sitekit.readers.feature_table import MIN_FEATURES_IN_DIRECTORY, read_feature_table
from sitekit.readers.labels import LabelOptions, LabelTable
from sitekit.readers.public_datasets import read_public_dataset
from sitekit.readers.records import AcceptedSpectrum, Acquisition, DiscoveryResult, ExcludedSpectrum, SourceFormat
from sitekit.readers.source_path import SourcePath
from sitekit.readers.text_spectrum import is_text_spectrum
from sitekit.readers.vocabulary import get_column_names
from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.system.zip_files import ExtractionQuota
from sitekit.tables.cells import decode_text
from sitekit.tables.dialect import detect_dialect, match_columns
from sitekit.tables.table import NoHeaderError
from sitekit.tables.table_file import XLS_MAGIC
from sitekit_calibration.errors import InputError

SPECTRUM_SUFFIXES = frozenset({".txt", ".mzml", ".mzxml", ".dat", ".asc", ".xy", ".zip"})
TABLE_SUFFIXES = frozenset({".csv", ".tsv"})
IDENTIFICATIONS_STEM = "identifications"  # of a run's own file of them, with any extension
_SYSTEM_FILE_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "system volume information"}
_BIOTYPER_FILE_NAMES = {"info", "runinfo.json", "statusinfo.json", "sptype"}
_DOCUMENTATION_FILE = re.compile("readme|notes|licen[cs]e", re.IGNORECASE)
_DOCUMENT_MAGICS = (b"%PDF", b"\x89PNG", b"\xff\xd8\xff")
_HEAD_BYTES = 4096
_MAX_ZIP_DEPTH = 3


def is_system_file(name: str) -> bool:
    """Return whether `name` is a hidden, lock or operating system file."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_FILE_NAMES


@dataclass(frozen=True)
class DiscoveryOptions:
    """What to skip, how to read tables, and how to take ids from names."""

    labels: LabelOptions = field(default_factory=LabelOptions)
    group_column: str = ""  # a column of metadata, and therefore not a feature
    excluded_paths: Collection[Path] = ()
    id_pattern: re.Pattern[str] | None = None  # its first group, or else its match, is the id in a spectrum's name
    includes_hygiene: bool = False  # whether DRIAMS' screening isolates are kept
    scratch_root: Path | None = None  # where zips are extracted; by default the system's temporary directory
    on_table: Callable[[LabelTable], object] = lambda _: None


def compile_id_pattern(pattern: str | None) -> re.Pattern[str] | None:
    """Compile the user's `--id-pattern`."""
    try:
        return re.compile(pattern) if pattern else None
    except re.PatternError as error:
        raise InputError(f"--id-pattern must be a regular expression, got {pattern!r} ({error}).") from None


@dataclass(frozen=True)
class Discovery:
    """One traversal. Zips are extracted into `scratch_directory`, which must exist until they are read."""

    scratch_directory: Path
    options: DiscoveryOptions
    zip_quotas: tuple[ExtractionQuota, ...] = ()  # one entry for each enclosing zip

    @cached_property
    def _excluded_paths(self) -> frozenset[Path]:
        return frozenset(SourcePath.from_path(path).path for path in self.options.excluded_paths if path.exists())

    def search_sources(self, sources: Iterable[SourcePath]) -> Iterator[DiscoveryResult]:
        """Yield everything in `sources`, in order of name within each directory."""
        for source in sources:
            if source.path.name.lower() in ACQUISITION_FILE_NAMES and source.path.is_file():
                source = SourcePath(source.path.parent, str(Path(source.display_name).parent))
            for item in self._search_path(source, is_explicit=True):
                if isinstance(item, Acquisition) and is_calibrant(item):
                    error = SpectrumExcludedError(ExclusionReason.CALIBRANT, "a standard, not a sample")
                    yield ExcludedSpectrum.from_error(item, error)
                elif isinstance(item, Acquisition):
                    yield self._extract_id(item)
                else:
                    yield replace(item, acquisition=self._extract_id(item.acquisition))

    def is_spectrum_file(self, source: SourcePath) -> bool:
        """Return whether the file `source` is a text spectrum, or would be read as a feature table in a directory."""
        match next(self._search_path(source), None):
            case Acquisition():
                with source.path.open("rb") as file:
                    return is_text_spectrum(decode_text(file.read(_HEAD_BYTES)).text)
            case item:
                return isinstance(item, AcceptedSpectrum)

    def _extract_id(self, acquisition: Acquisition) -> Acquisition:
        """Apply the id pattern, and keep the whole name as the alias."""
        match = self.options.id_pattern and self.options.id_pattern.search(acquisition.sample_id)
        sample_id = match and next((group for group in match.groups() if group), match[0])
        if not sample_id or sample_id == acquisition.sample_id:
            return acquisition
        return replace(acquisition, sample_id=sample_id, alias=acquisition.sample_id)

    def _search_path(self, source: SourcePath, *, is_explicit: bool = False) -> Iterator[DiscoveryResult]:
        try:
            if source.path.is_dir():
                yield from self._search_directory(source)
            elif source.path.is_file():
                yield from self._search_file(source, is_explicit)
            else:
                raise SpectrumExcludedError(ExclusionReason.UNREADABLE, "it is a broken link, or not a regular file")
        except SpectrumExcludedError as error:
            if is_explicit and error.reason is ExclusionReason.OTHER_FILE:
                raise InputError(f"{source.display_name} is {error}.") from None
            yield source.exclude_file(error)
        except (PermissionError, FileNotFoundError) as error:
            yield source.exclude_file(error)

    def _search_directory(self, source: SourcePath) -> Iterator[DiscoveryResult]:
        if source.path.is_symlink() and source.path.resolve() in map(Path.resolve, source.path.parents):
            return
        names = sorted(name for name in os.listdir(source.path) if not is_system_file(name))  # noqa: PTH208  # faster
        if files := [source.path / name for name in names if name.lower() in ACQUISITION_FILE_NAMES]:
            yield describe_bruker_acquisition(source, files)
        elif (
            dataset := read_public_dataset(
                source, names, self.options.labels.rules, includes_hygiene=self.options.includes_hygiene
            )
        ) is not None:
            yield from dataset
        else:
            for name in names:
                child = source / name
                is_metadata_file = name.lower() in _BIOTYPER_FILE_NAMES and child.path.is_file()
                if not (is_metadata_file or child.path in self._excluded_paths):
                    yield from self._search_path(child)

    def _search_file(self, source: SourcePath, is_explicit: bool) -> Iterator[DiscoveryResult]:
        with source.path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head.startswith((b"PK\x03", b"PK\x05")):
            yield from self._search_zip(source, is_explicit)
            return
        if any(tag in head for tag in (b"<mzML", b"<indexedmzML", b"<mzXML")):
            yield source.describe_file(SourceFormat.XML, source.compute_cache_key())
            return
        if head.startswith(XLS_MAGIC) and source.path.suffix.lower() == ".xls":
            yield from self._read_table(source, is_explicit)
            return
        text, encoding = decode_text(head)
        suffix = source.path.suffix.lower()
        if not is_text_spectrum(text):
            has_data_suffix = suffix in SPECTRUM_SUFFIXES or suffix in TABLE_SUFFIXES
            if not is_explicit and (not has_data_suffix or _DOCUMENTATION_FILE.match(source.path.name)):
                raise SpectrumExcludedError(ExclusionReason.OTHER_FILE, "a file of another kind")
            if head.startswith(_DOCUMENT_MAGICS):
                raise SpectrumExcludedError(ExclusionReason.OTHER_FILE, "a PDF or an image")
            all_columns = (self.options.labels.columns, *self.options.labels.saved_columns.values())
            sample_names = get_column_names("sample", "isolate").union(
                columns.sample or "id" for columns in all_columns
            )
            has_sample_column = detect_dialect(text, match_columns(*sample_names))
            # A file that should have been a spectrum goes to the text reader, which reports its defect.
            if has_sample_column or not (is_explicit or suffix in SPECTRUM_SUFFIXES):
                yield from self._read_table(source, is_explicit)
                return
        yield replace(source.describe_file(SourceFormat.TEXT, source.compute_cache_key()), encoding=encoding)

    def _read_table(self, source: SourcePath, is_explicit: bool) -> Iterator[DiscoveryResult]:
        min_feature_count = 2 if is_explicit else MIN_FEATURES_IN_DIRECTORY
        try:
            yield from read_feature_table(
                source, self.options.labels, self.options.group_column, min_feature_count, self.options.on_table
            )
        except NoHeaderError:
            raise SpectrumExcludedError(ExclusionReason.OTHER_FILE, "a table without a sample_id column") from None
        except InputError as error:
            if is_explicit or isinstance(error, SpectrumExcludedError):
                raise
            # One unrelated table must not stop the traversal of a directory.
            raise SpectrumExcludedError(ExclusionReason.UNREADABLE, str(error)) from None

    def _search_zip(self, source: SourcePath, is_explicit: bool) -> Iterator[DiscoveryResult]:
        if len(self.zip_quotas) >= _MAX_ZIP_DEPTH:
            raise SpectrumExcludedError(ExclusionReason.TOO_LARGE, f"zips are nested more than {_MAX_ZIP_DEPTH} deep")
        quota = self.zip_quotas[0] if self.zip_quotas else ExtractionQuota()
        with open_archive(source.path, quota) as archive:
            if "[Content_Types].xml" in archive.namelist():
                if "xl/workbook.xml" not in archive.namelist():
                    raise SpectrumExcludedError(ExclusionReason.OTHER_FILE, "an office document")
                yield from self._read_table(source, is_explicit)
                return
            # The directory takes the zip's name, which is the id if the zip holds one bare acquisition.
            directory = Path(tempfile.mkdtemp(dir=self.scratch_directory), source.path.stem.strip(". ") or "zip")
            contents = SourcePath(directory, source.display_name, source.compute_cache_key())
            for name, error in extract_archive(archive, directory):
                yield (contents / name).exclude_file(error)
        yield from replace(self, zip_quotas=(*self.zip_quotas, quota))._search_directory(contents)
