"""Grouping the spectra of one request into samples, with their features spooled to disk."""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import IO

import numpy as np

from sitekit.ingestion.erasure import ErasureFilter
from sitekit.models.site_model import SiteModel
from sitekit.prediction.decision_rules import SpeciesStatus
from sitekit.prediction.records import Reason, ReasonCode
from sitekit.readers.identifications import SpeciesSource
from sitekit.readers.records import (
    AcceptedSpectrum,
    Acquisition,
    ExcludedSource,
    ExcludedSpectrum,
    ReadResult,
    SourceFormat,
    normalize_patient_id,
)
from sitekit.samples import MAX_SAMPLE_SPAN_DAYS, group_replicates
from sitekit.spectra.exclusions import ExclusionReason
from sitekit.spectra.feature_space import Features
from sitekit.system.hashing import hash_text


@dataclass(frozen=True, slots=True, kw_only=True)
class SampleSpectrum:
    """One spectrum of a request. `offset` locates its features in the spool, and is None if it has none."""

    sample_id: str
    alias: str
    run: str
    run_key: str
    patient: str
    spot: str
    acquired: str
    day: date | None
    instrument: str
    digest: bytes
    acquisition_key: bytes | None  # equal for a file that was unreadable and for its completed version
    offset: int | None
    exclusion: Reason | None
    species: SpeciesStatus


@dataclass(frozen=True)
class SpeciesPolicy:
    """How species are confirmed: by `identifications`, or for every spectrum if `is_confirmed_upstream`."""

    identifications: SpeciesSource | None = None
    is_confirmed_upstream: bool = False


class SampleSpool:
    """The spectra of one request. Only their metadata is in memory."""

    def __init__(
        self,
        file: IO[bytes],
        model: SiteModel,
        species: SpeciesPolicy,
        erasures: ErasureFilter,
        default_instrument: str,
    ) -> None:
        self._file = file
        self._model = model
        self._species = species
        self._erasures = erasures
        self._default_instrument = default_instrument
        self._spectra: dict[tuple[str, str, str], list[SampleSpectrum]] = defaultdict(list)
        self.unread_files: list[ExcludedSource] = []
        self.calibrant_count = 0

    def add_result(self, result: ReadResult) -> None:
        """Add one result of reading."""
        acquisition = result.acquisition
        if isinstance(result, ExcludedSpectrum) and result.reason is ExclusionReason.CALIBRANT:
            self.calibrant_count += 1
        elif isinstance(result, ExcludedSpectrum) and result.reason is ExclusionReason.OTHER_FILE:
            self.unread_files.append(ExcludedSource(acquisition.source, result.message))
        else:
            spectrum = self._describe_spectrum(result)
            self._spectra[spectrum.run_key, spectrum.sample_id, spectrum.patient].append(spectrum)

    def list_samples(self) -> list[list[SampleSpectrum]]:
        """Return the samples in the order found, usable spectra first. A sample never spans runs or patients."""
        samples = []
        for spectra in self._spectra.values():
            usable = group_replicates(
                {spectrum.digest: spectrum for spectrum in spectra if not spectrum.exclusion}.values()
            )
            unattached: list[SampleSpectrum] = []
            for spectrum in spectra:
                if spectrum.exclusion:
                    next((sample for sample in usable if _belongs_to_sample(spectrum, sample[0])), unattached).append(
                        spectrum
                    )
            samples += usable + group_replicates(unattached)
        return samples

    def read_features(self, spectra: Sequence[SampleSpectrum]) -> Features:
        """Return a row for each of `spectra`, which must have features."""
        features = np.empty((len(spectra), self._model.space.feature_count), np.float32)
        for row, spectrum in zip(features, spectra, strict=True):
            self._file.seek(spectrum.offset or 0)
            row[:] = np.frombuffer(self._file.read(row.nbytes), np.float32)
        return features

    def _describe_spectrum(self, result: ReadResult) -> SampleSpectrum:
        acquisition = result.acquisition
        acquired = acquisition.acquired and (
            acquisition.day if acquisition.format is SourceFormat.TABLE_ROW else acquisition.acquired
        )
        is_timed = acquisition.acquired and acquisition.format is not SourceFormat.TABLE_ROW
        acquisition_key = hash_text(
            f"{acquisition.sample_id} {acquisition.spot} {acquired if is_timed else acquisition.run_path}"
        )
        species, exclusion = self._identify_species(acquisition)
        offset = None
        if isinstance(result, AcceptedSpectrum):
            self._model.space.require_match(acquisition.space, f"model {self._model.version}", acquisition.source)
            offset = self._file.seek(0, io.SEEK_END)
            self._file.write(result.features.tobytes())
            digest = result.compute_digest()
        else:
            digest = acquisition_key
            exclusion = Reason(
                ReasonCode.QUALITY if result.reason.is_refusal else ReasonCode.OTHER_SPECIES, result.message
            )
        if self._erasures.is_erased_spectrum(acquisition, digest):
            exclusion = Reason(
                ReasonCode.ERASED, "its patient was erased from this site, so it is not scored or logged"
            )
        return SampleSpectrum(
            sample_id=acquisition.sample_id,
            alias=acquisition.alias,
            run=acquisition.run,
            run_key=acquisition.run_key,
            patient=normalize_patient_id(acquisition.label.patient) if acquisition.label else "",
            spot=acquisition.spot,
            acquired=acquired.isoformat() if acquired else "",
            day=acquisition.day,
            instrument=acquisition.instrument or self._default_instrument,
            digest=digest,
            acquisition_key=acquisition_key if offset is not None else None,
            offset=offset,
            exclusion=exclusion,
            species=species,
        )

    def _identify_species(self, acquisition: Acquisition) -> tuple[SpeciesStatus, Reason | None]:
        source = self._species.identifications
        if source is None:
            is_confirmed = self._species.is_confirmed_upstream or acquisition.is_species_known
            return SpeciesStatus.CONFIRMED if is_confirmed else SpeciesStatus.UNIDENTIFIED, None
        identification = source.identify_spectrum(
            acquisition.sample_id, acquisition.alias, acquisition.spot, acquisition.run_key
        )
        if identification is None:
            return SpeciesStatus.UNLISTED, None
        is_excluded = identification.problem and identification.is_attributable
        status = SpeciesStatus.CONFLICTING if identification.has_conflict else SpeciesStatus.CONFIRMED
        return status, Reason(ReasonCode.OTHER_SPECIES, identification.problem) if is_excluded else None


def _belongs_to_sample(spectrum: SampleSpectrum, first: SampleSpectrum) -> bool:
    return not (spectrum.day and first.day) or abs((spectrum.day - first.day).days) <= MAX_SAMPLE_SPAN_DAYS
