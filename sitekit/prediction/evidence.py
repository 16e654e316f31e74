"""The measurements of samples from which their calls are decided."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sitekit.models.site_model import SiteModel
from sitekit.prediction.decision_rules import SampleEvidence, SpectrumEvidence, find_defect
from sitekit.prediction.sample_batches import SampleSpectrum, SampleSpool
from sitekit.samples import average_replicates
from sitekit.spectra.feature_space import Features
from sitekit_calibration.errors import InputError


@dataclass(frozen=True, kw_only=True)
class MeasuredSample:
    """A sample's evidence, with what the log keeps besides. The similarity and shift are medians over its spectra."""

    evidence: SampleEvidence
    similarity: float | None
    shift_ppm: float | None
    features: Features | None


def measure_samples(
    model: SiteModel, samples: Sequence[Sequence[SampleSpectrum]], spool: SampleSpool
) -> list[MeasuredSample]:
    """Score each sample's usable spectra, singly and together."""
    detector = model.outlier_detector
    if model.calibration is None or detector is None:
        raise InputError("This model has not been calibrated at this site, so it makes no calls.")
    usable = [spectrum for sample in samples for spectrum in sample if not spectrum.exclusion]
    features = spool.read_features(usable)
    similarities, shifts = detector.compute_similarities(features)
    scores = model.compute_scores(features)
    measured = []
    start = 0
    for sample in samples:
        rows = range(start, start + sum(not spectrum.exclusion for spectrum in sample))
        start = rows.stop
        spectra = [
            SpectrumEvidence(
                species=usable[row].species,
                instrument=usable[row].instrument,
                score=float(scores[row]),
                similarity=float(similarities[row]),
                shift_ppm=float(shifts[row]),
                max_value=float(np.abs(features[row]).max()),
            )
            for row in rows
        ]
        evidence = SampleEvidence(spectra, [spectrum.exclusion for spectrum in sample if spectrum.exclusion])
        if not rows:
            measured.append(MeasuredSample(evidence=evidence, similarity=None, shift_ppm=None, features=None))
            continue
        valid_rows = [
            row for row, spectrum in zip(rows, spectra, strict=True) if not find_defect(model, spectrum)
        ] or list(rows)
        score = model.combine_replicates(features[valid_rows], scores[valid_rows])
        measured.append(
            MeasuredSample(
                evidence=replace(evidence, score=score),
                similarity=statistics.median(spectrum.similarity for spectrum in spectra),
                shift_ppm=statistics.median(spectrum.shift_ppm for spectrum in spectra),
                features=average_replicates(features[valid_rows]),
            )
        )
    return measured
