"""Which labels belong to which spectra, when laboratories reuse ids and correct results."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Protocol

import numpy as np

from sitekit.readers.records import Susceptibility
from sitekit.samples import MAX_SAMPLE_SPAN_DAYS, Replicate, group_replicates
from sitekit.storage.labels import StoredLabel

MAX_LABEL_DELAY_DAYS = 21  # between a label and its spectrum, if the id was used only once


class UnlabelledReason(StrEnum):
    """Why a sample has no result. The values are stored."""

    NO_LABEL = "no label"
    REUSED_ID = "reused id"
    DISTANT_DATE = "distant date"
    UNDATED_REUSE = "undated reuse"
    SEVERAL_PATIENTS = "several patients"
    CONFLICTING_ROWS = "conflicting rows"
    INDETERMINATE = "indeterminate"
    OTHER_ORGANISM = "other organism"
    SEVERAL_ORGANISMS = "several organisms"

    @property
    def is_withdrawal(self) -> bool:
        """Whether the sample's own label retracts its result, as opposed to no label being attributable to it."""
        return self in (UnlabelledReason.INDETERMINATE, UnlabelledReason.OTHER_ORGANISM)


class IdentifiedReplicate(Replicate, Protocol):
    """A spectrum as label matching sees it."""

    @property
    def digest(self) -> bytes:
        """The hash of its features."""

    @property
    def is_confirmed(self) -> bool:
        """Whether it is identified as the target organism."""


@dataclass(frozen=True, slots=True)
class Match[Item]:
    """One sample. `deciding_label` is the earliest label with its result; without one, `reason` is set."""

    spectra: list[Item]
    labels: Sequence[StoredLabel] = ()
    deciding_label: StoredLabel | None = None
    reason: UnlabelledReason | None = None

    @property
    def result(self) -> int | None:
        """The sample's result."""
        return self.deciding_label.result if self.deciding_label else None

    @property
    def patient_and_episode(self) -> tuple[bytes | None, bytes | None]:
        """The hashes from the latest label that has a patient."""
        return next(((label.patient, label.episode) for label in self.labels if label.patient), (None, None))

    @property
    def label_day(self) -> date | None:
        """The date of the latest label that has one."""
        return next((label.day for label in self.labels if label.day), None)

    @property
    def specimen(self) -> str:
        """The specimen type of the latest label that has one."""
        return next((label.specimen for label in self.labels if label.specimen), "")


def match_labels[Item: IdentifiedReplicate](
    spectra: Sequence[Item], labels: Sequence[StoredLabel]
) -> list[Match[Item]]:
    """Group the `spectra` of one id into samples, and give each its `labels`. An ambiguous label matches none."""
    labels = sorted(labels, key=lambda label: (label.precedence, label.id), reverse=True)
    own_patients = {label.digest: label.patient for label in reversed(labels) if label.digest and label.patient}
    spectra_by_patient = defaultdict(list)
    for spectrum in spectra:
        spectra_by_patient[own_patients.get(spectrum.digest) if len(set(own_patients.values())) > 1 else None].append(
            spectrum
        )
    groups = [group for same_patient in spectra_by_patient.values() for group in group_replicates(same_patient)]
    labels_by_group: list[list[StoredLabel]] = [[] for _ in groups]
    for label in labels:
        indexes = [
            index for index, group in enumerate(groups) if _is_compatible(label, group, is_reused=len(groups) > 1)
        ]
        if len(indexes) > 1 and label.patient:
            indexes = [index for index in indexes if own_patients.get(groups[index][0].digest) == label.patient]
        if len(indexes) == 1:
            labels_by_group[indexes[0]].append(label)
    default_reason = UnlabelledReason.REUSED_ID if len(groups) > 1 else UnlabelledReason.DISTANT_DATE
    matches = []
    for group, own_labels in zip(groups, labels_by_group, strict=True):
        is_attributed = own_labels or all(label.result is None for label in labels)
        matches += _separate_isolates(group, own_labels) if is_attributed else [Match(group, reason=default_reason)]
    return matches


def _is_compatible(label: StoredLabel, group: Sequence[IdentifiedReplicate], *, is_reused: bool) -> bool:
    if label.digest:
        return any(spectrum.digest == label.digest for spectrum in group)
    if not (label.day and group[0].day):
        return True
    return abs((label.day - group[0].day).days) <= (MAX_SAMPLE_SPAN_DAYS if is_reused else MAX_LABEL_DELAY_DAYS)


def _separate_isolates[Item: IdentifiedReplicate](group: list[Item], labels: list[StoredLabel]) -> list[Match[Item]]:
    """Split `group` by run if its labels describe several isolates, and pair the runs with those by date."""
    runs = defaultdict(list)
    for spectrum in group:
        runs[spectrum.run_key, spectrum.day].append(spectrum)
    claims = _group_claims(labels, has_several_days=len({day for _, day in runs}) > 1, has_several_runs=len(runs) > 1)
    if len(claims) < 2:
        return [_decide_result(group, labels)]
    claim_days = [next((label.day for label in claim if label.day), None) for claim in claims]
    pairs = _pair_by_date([day for _, day in runs], claim_days)
    return [
        _decide_result(run, claims[pairs[index]])
        if index in pairs
        else Match(run, reason=UnlabelledReason.SEVERAL_PATIENTS)
        for index, run in enumerate(runs.values())
    ]


def _group_claims(
    labels: list[StoredLabel], *, has_several_days: bool, has_several_runs: bool
) -> list[list[StoredLabel]]:
    """Group `labels`, latest first, by the isolate that they describe: by patient or, failing that, by date."""
    with_patient = [label for label in labels if label.patient]
    is_patient_correction = not has_several_runs and len({label.day for label in with_patient} - {None}) < 2
    if is_patient_correction and with_patient:
        with_patient = [label for label in with_patient if label.precedence == with_patient[0].precedence]
    if patients := dict.fromkeys(label.patient for label in with_patient):
        return [
            [
                label
                for label in labels
                if label.patient == patient
                or (
                    not label.patient
                    and any(label.day and label.day == other.day for other in with_patient if other.patient == patient)
                )
            ]
            for patient in patients
        ]
    days = dict.fromkeys(label.day for label in labels if label.day) if has_several_days else {}
    return [[label for label in labels if label.day == day] for day in days]


def _pair_by_date(run_days: list[date | None], claim_days: list[date | None]) -> dict[int, int]:
    """Map run indexes to claim indexes: all of them if each pair is mutually nearest, or else those of equal date."""
    runs = np.array([day.toordinal() if day else np.nan for day in run_days])
    claims = np.array([day.toordinal() if day else np.nan for day in claim_days])
    distances = np.abs(runs[:, None] - claims)
    is_pair = (distances == distances.min(axis=0)) & (distances == distances.min(axis=1, keepdims=True))
    if not ((is_pair.sum(axis=0) == 1).all() and (is_pair.sum(axis=1) == 1).all()):
        is_pair = distances == 0
        is_pair &= (is_pair.sum(axis=0) == 1) & (is_pair.sum(axis=1, keepdims=True) == 1)
    return {int(run): int(claim) for run, claim in np.argwhere(is_pair)}


def _decide_result[Item: IdentifiedReplicate](spectra: list[Item], labels: list[StoredLabel]) -> Match[Item]:
    """Take the result of the latest `labels`, which are ordered latest first."""
    stated = [label for label in labels if label.result is not None]
    results = {label.result for label in stated if label.precedence == stated[0].precedence}
    target_results = results - {Susceptibility.OTHER_ORGANISM}
    days = [label.day for label in labels if label.day]
    if not stated:
        reason = UnlabelledReason.NO_LABEL
    elif (
        days and (max(days) - min(days)).days > 2 * MAX_LABEL_DELAY_DAYS and len({label.result for label in stated}) > 1
    ):
        reason = UnlabelledReason.UNDATED_REUSE
    elif not target_results:
        reason = UnlabelledReason.OTHER_ORGANISM
    elif target_results != results and not all(spectrum.is_confirmed for spectrum in spectra):
        reason = UnlabelledReason.SEVERAL_ORGANISMS
    elif len(target_results) > 1:
        reason = UnlabelledReason.CONFLICTING_ROWS
    elif target_results == {Susceptibility.INDETERMINATE}:
        reason = UnlabelledReason.INDETERMINATE
    else:
        return Match(spectra, labels, [label for label in stated if label.result in target_results][-1])
    return Match(spectra, labels, reason=reason)
