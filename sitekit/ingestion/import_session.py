"""One import's writes to a store. Each is part of a transaction, so a kill at any moment leaves the store whole."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from sitekit.ingestion.erasure import ErasureFilter, erase_patient
from sitekit.ingestion.label_merging import merge_staged_labels
from sitekit.ingestion.sample_builder import rebuild_samples
from sitekit.readers.identifications import SpeciesSource
from sitekit.readers.labels import LabelTable
from sitekit.readers.records import AcceptedSpectrum, Acquisition, ExcludedSpectrum, Label, ReadResult, Susceptibility
from sitekit.site.directory import Site
from sitekit.site.pseudonyms import load_pseudonymizer
from sitekit.spectra.exclusions import ExclusionReason
from sitekit.storage.changed_ids import mark_ids_changed, mark_import_changed, reset_changed_ids
from sitekit.storage.database import Database
from sitekit.storage.erasures import read_tombstones, redact_findings
from sitekit.storage.imports import (
    CacheEntry,
    FoundRow,
    LabelNote,
    adopt_unfinished_spectrum,
    find_cache_entry,
    finish_import,
    record_found,
    record_label_note,
    start_import,
    was_found,
    write_cache_entry,
)
from sitekit.storage.labels import (
    IncomingLabel,
    LabelValues,
    find_labels_as_written,
    is_known_label_file,
    is_staged,
    record_label_files,
    resolve_label_ids,
    stage_label,
)
from sitekit.storage.metadata import read_feature_space, write_feature_space
from sitekit.storage.spectra import (
    SpectrumRow,
    find_spectrum,
    insert_spectrum,
    list_spectra,
    read_species_problem,
    rename_spectrum,
    write_species_problem,
)
from sitekit.system.hashing import hash_text

_UNLISTED_SPECIES_PROBLEM = "it is not in the identifications"


class ImportStatus(StrEnum):
    """What an import did with something that it found. The values are printed."""

    NEW = "new"
    KNOWN = "imported before"
    DUPLICATE = "duplicate"
    ERASED = "erased"
    EXCLUDED = "left out"


class LabelNoteKind(StrEnum):
    """The kinds of remark on a label row."""

    PROBLEM = "label problem"
    DISCORDANT = "discordant tests"
    OTHER_ORGANISM = "other organism"
    EXCLUDED = "excluded"


@dataclass(frozen=True, slots=True)
class CachedSpectrum:
    """A file that has not changed since its spectrum was stored."""

    acquisition: Acquisition
    digest: bytes


class ImportSession:
    """One unfinished import. A dry run passes `keeps_features=False`."""

    def __init__(self, site: Site, database: Database, description: str, *, keeps_features: bool = True) -> None:
        self.site = site
        self.database = database
        self._keeps_features = keeps_features
        self._space = read_feature_space(database)
        self._default_instrument = site.read_settings().instrument
        self._pseudonymizer = load_pseudonymizer(site, database)
        self._erasures = ErasureFilter(read_tombstones(database), self._pseudonymizer)
        self._is_new_file: dict[bytes, bool] = {}
        self._excluded_labels: list[IncomingLabel] = []
        self._erased_patients: set[bytes] = set()
        self._has_renamed_spectra = False
        reset_changed_ids(database)
        self.import_id = start_import(database, description)

    def lookup_cached(self, acquisition: Acquisition) -> CachedSpectrum | ExcludedSpectrum | None:
        """Return what an earlier import made of the unchanged file of `acquisition`."""
        entry = find_cache_entry(self.database, hash_text(acquisition.cache_key))
        if entry and entry.digest:
            return CachedSpectrum(acquisition, entry.digest)
        return entry and ExcludedSpectrum(acquisition, ExclusionReason(entry.reason or ""), entry.message or "")

    def add_spectra(self, results: Iterable[ReadResult | CachedSpectrum]) -> None:
        """Store `results` in one transaction."""
        with self.database.begin_transaction():
            for result in results:
                acquisition = result.acquisition
                if isinstance(result, ExcludedSpectrum):
                    digest = None
                else:
                    digest = result.digest if isinstance(result, CachedSpectrum) else result.compute_digest()
                if self._erasures.is_erased_spectrum(acquisition, digest):
                    record_found(self.database, FoundRow("", "", None, ImportStatus.ERASED))
                elif isinstance(result, ExcludedSpectrum):
                    self._add_exclusion(result)
                elif digest:
                    self._add_spectrum(result, digest)

    def add_labels(self, labels: LabelTable) -> None:
        """Stage the rows of a label file."""
        for label in labels.read_labels():
            self._stage_label(label)

    def add_identifications(self, identifications: SpeciesSource) -> None:
        """Apply `identifications` to this import's spectra or, if it has none, to the stored ones that they name."""
        has_spectra = was_found(self.database)
        for spectrum in list(list_spectra(self.database, only_found=has_spectra)):
            identification = identifications.identify_spectrum(
                spectrum.sample_id, spectrum.alias, spectrum.spot, spectrum.run_key
            )
            earlier = read_species_problem(self.database, spectrum.digest)
            problem = identification.problem if identification else None
            if problem is None and earlier is None and has_spectra:
                problem = _UNLISTED_SPECIES_PROBLEM
            if problem not in (None, earlier):
                write_species_problem(self.database, spectrum.digest, self.import_id, problem or "")

    def finish_import(self, *, accept_corrections: bool = False) -> bool:
        """Store the staged labels and rebuild the samples. Return false if nothing changed."""
        database = self.database
        for label in self._excluded_labels:
            # An excluded row withdraws the label that an earlier import gave it.
            if not is_staged(database, label.values) and any(
                stored.values[:2] == label.values[:2] and stored.day == label.values.day
                for stored in find_labels_as_written(database, label.values.sample_id)
            ):
                stage_label(database, label)
        merge_staged_labels(database, self.import_id, accept_corrections=accept_corrections)
        has_changes = finish_import(database, self.import_id, has_renamed_spectra=self._has_renamed_spectra)
        if has_changes:
            record_label_files(database, self._is_new_file, self.import_id)
        mark_import_changed(database, self.import_id)
        if self._erased_patients:
            resolve_label_ids(database)
        for patient in self._erased_patients:
            _, sample_ids = erase_patient(database, patient, self._pseudonymizer)
            redact_findings(database, sample_ids)
        rebuild_samples(database)
        return has_changes

    def _add_exclusion(self, result: ExcludedSpectrum) -> None:
        acquisition = result.acquisition
        # A file that could not be opened may open next time.
        if acquisition.cache_key and result.reason.is_refusal and result.reason is not ExclusionReason.UNREADABLE:
            write_cache_entry(
                self.database, hash_text(acquisition.cache_key), CacheEntry(None, result.reason, result.message)
            )
        if (
            acquisition.label
            and acquisition.label.result is Susceptibility.OTHER_ORGANISM
            and find_labels_as_written(self.database, acquisition.sample_id)
        ):
            self._stage_label(acquisition.label)
        record_found(
            self.database,
            FoundRow(
                acquisition.source, acquisition.sample_id, None, ImportStatus.EXCLUDED, result.reason, result.message
            ),
        )

    def _add_spectrum(self, result: AcceptedSpectrum | CachedSpectrum, digest: bytes) -> None:
        database = self.database
        acquisition = result.acquisition
        found = FoundRow(acquisition.source, acquisition.sample_id, digest, ImportStatus.KNOWN)
        adopt_unfinished_spectrum(database, digest, self.import_id, is_reread=isinstance(result, AcceptedSpectrum))
        stored = find_spectrum(database, digest)
        if stored is None and isinstance(result, AcceptedSpectrum):
            self._insert_spectrum(result, digest)
            found = found._replace(status=ImportStatus.NEW)
        elif stored is None or was_found(database, digest) or not self._adopt_id(stored, acquisition):
            message = f"identical to a spectrum of {stored.sample_id if stored else acquisition.sample_id}"
            found = found._replace(digest=None, status=ImportStatus.DUPLICATE, message=message)
        record_found(database, found)
        if acquisition.cache_key and isinstance(result, AcceptedSpectrum):
            write_cache_entry(database, hash_text(acquisition.cache_key), CacheEntry(digest, None, None))
        if acquisition.label and (found.digest or (stored and stored.sample_id == acquisition.sample_id)):
            self._stage_label(acquisition.label, digest)

    def _adopt_id(self, stored: SpectrumRow, acquisition: Acquisition) -> bool:
        """Return whether `stored` is `acquisition`, and rename it if the rule that gives its id has changed."""
        if stored.sample_id == acquisition.sample_id:
            return True
        is_same_name = (stored.alias or stored.sample_id) == (
            acquisition.alias or acquisition.sample_id
        ) or stored.sample_id == acquisition.alias
        if not (is_same_name or stored.sample_id == acquisition.path.name):
            return False
        rename_spectrum(self.database, stored.digest, acquisition.sample_id, acquisition.alias)
        mark_ids_changed(self.database, [stored.sample_id, acquisition.sample_id, acquisition.alias])
        self._has_renamed_spectra = True
        return True

    def _insert_spectrum(self, result: AcceptedSpectrum, digest: bytes) -> None:
        acquisition = result.acquisition
        if self._space is None:
            self._space = acquisition.space
            write_feature_space(self.database, self._space)
        self._space.require_match(acquisition.space, f"the site {self.site.path}", acquisition.source)
        year = acquisition.metadata.get("year", "")
        row = SpectrumRow(
            digest=digest,
            sample_id=acquisition.sample_id,
            alias=acquisition.alias,
            run_key=acquisition.run_key,
            spot=acquisition.spot,
            day=acquisition.day,
            year=int(year) if year.isdecimal() and len(year) == 4 else None,
            instrument=acquisition.instrument or self._default_instrument,
        )
        insert_spectrum(self.database, row, self.import_id, result.features if self._keeps_features else None)

    def _stage_label(self, label: Label, digest: bytes | None = None) -> None:
        patient = self._pseudonymizer.hash_patient(label.patient)
        episode = self._pseudonymizer.hash_episode(label.episode)
        values = LabelValues(
            label.sample_id, label.isolate, digest, label.result, patient or episode, episode, label.day, label.specimen
        )
        if self._erasures.is_erased_key(patient):
            # It is stored until the end of the transaction, so that its id can be erased by the matching rules.
            if patient and label.sample_id:
                self._erased_patients.add(patient)
                stage_label(
                    self.database, IncomingLabel(values._replace(result=None), label.row_number, is_new_file=True)
                )
            return
        if not patient and self._erasures.is_erased_id(label.sample_id, label.day):
            return
        self._record_notes(label)
        if label.file_digest not in self._is_new_file:
            self._is_new_file[label.file_digest] = not is_known_label_file(self.database, label.file_digest)
        incoming = IncomingLabel(values, label.row_number, self._is_new_file[label.file_digest])
        is_unidentified = label.result is Susceptibility.OTHER_ORGANISM and not label.organism
        if label.is_excluded:
            self._excluded_labels.append(incoming._replace(values=values._replace(result=Susceptibility.INDETERMINATE)))
        elif label.sample_id and (label.result is not None or patient) and not is_unidentified:
            stage_label(self.database, incoming)

    def _record_notes(self, label: Label) -> None:
        notes = {LabelNoteKind.PROBLEM: label.problem, LabelNoteKind.DISCORDANT: label.discordance}
        if label.is_excluded:
            notes = {LabelNoteKind.EXCLUDED: "it matches --exclude"}
        elif label.result is Susceptibility.OTHER_ORGANISM:
            record_label_note(
                self.database,
                LabelNote(label.row_number, label.sample_id, LabelNoteKind.OTHER_ORGANISM, label.organism),
            )
        elif label.result is not None and not label.sample_id:
            notes[LabelNoteKind.PROBLEM] = "it has no sample id"
        for kind, message in notes.items():
            if message:
                record_label_note(self.database, LabelNote(label.row_number, label.sample_id, kind, message))
