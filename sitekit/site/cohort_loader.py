"""Loading a site's isolates and their spectra."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from itertools import chain

import numpy as np

from sitekit.cohort import Cohort, Isolates
from sitekit.site.directory import Site
from sitekit.spectra.feature_space import FeatureSpace
from sitekit.storage.cohorts import IsolateRow, list_isolates, list_replicates
from sitekit.storage.database import Database
from sitekit.storage.metadata import read_feature_space
from sitekit.storage.spectra import list_instruments, read_features
from sitekit_calibration.errors import InputError


@dataclass(frozen=True)
class Selection:
    """The isolates from the day `since` and from `instrument`. With `since`, undated isolates are excluded."""

    since: date | None = None
    instrument: str | None = None

    def __bool__(self) -> bool:
        return self.since is not None or self.instrument is not None


ALL_ISOLATES = Selection()


class Replicates(Enum):
    """Which spectra of each isolate are loaded."""

    ALL = auto()
    ONE_RUN = auto()  # those that `predict` would combine into one sample
    ONE = auto()


def require_feature_space(site: Site, database: Database) -> FeatureSpace:
    """Return the site's feature space, or raise `InputError` if it has no spectra."""
    space = read_feature_space(database)
    if space is None:
        raise InputError(f"{site.path} holds no spectra yet. Add some with: sitekit import {site.path} SPECTRA")
    return space


def require_instrument(database: Database, instrument: str | None) -> None:
    """Raise `InputError` if the site has no spectrum from `instrument`."""
    if instrument is not None and instrument not in (known := list_instruments(database)):
        listing = ", ".join(filter(None, known)) or "none that is named"
        raise InputError(f"No sample is from instrument {instrument!r}. The site has: {listing}.")


def build_cohort(database: Database, space: FeatureSpace, rows: Sequence[IsolateRow], replicates: Replicates) -> Cohort:
    """Load the spectra of the isolates `rows`."""
    digests = np.empty(len(rows), object)
    loaded_digests = []
    for index, row in enumerate(rows):
        spectra = list_replicates(database, row.id)
        digests[index] = tuple(spectrum.digest for spectrum in spectra)
        if replicates is not Replicates.ALL:
            spectra = [spectrum for spectrum in spectra if spectrum.run_key == spectra[0].run_key]
        loaded_digests.append([spectrum.digest for spectrum in spectra[: 1 if replicates is Replicates.ONE else None]])
    replicate_counts = np.array([len(loaded) for loaded in loaded_digests], np.intp)
    features = np.empty((replicate_counts.sum(), space.feature_count), np.float32)
    for index, digest in enumerate(chain.from_iterable(loaded_digests)):
        features[index] = read_features(database, digest, space)
    isolates = Isolates(
        labels=np.array([row.result for row in rows], bool),
        folds=np.array([row.fold for row in rows], np.intp),
        sample_ids=np.array([row.sample_id for row in rows], str),
        patients=np.array([row.patient for row in rows], str),
        is_first_of_patient=np.array([row.is_first_of_patient for row in rows], bool),
        days=np.array([str(row.day or "") for row in rows], str),
        years=np.array([row.year for row in rows], np.intp),
        instruments=np.array([row.instrument for row in rows], str),
        specimens=np.array([row.specimen for row in rows], str),
        digests=digests,
    )
    return Cohort(space, isolates, features, replicate_counts)


def load_training_cohort(site: Site) -> Cohort:
    """Load every isolate outside the test part, with all its replicates."""
    with site.begin_transaction(write=False) as database:
        return build_cohort(
            database, require_feature_space(site, database), list_isolates(database, is_test=False), Replicates.ALL
        )


def load_test_cohort(site: Site, selection: Selection = ALL_ISOLATES, *, unseen_by: Sequence[int] = ()) -> Cohort:
    """Load the test part, without any patient that one of the models `unseen_by` was trained or calibrated on."""
    with site.begin_transaction(write=False) as database:
        space = require_feature_space(site, database)
        require_instrument(database, selection.instrument)
        seen_ids = {
            row.id
            for version in unseen_by
            for row in list_isolates(database, is_test=True, model=version)
            if row.member is None
        }
        rows = [
            row
            for row in list_isolates(database, is_test=True)
            if row.id not in seen_ids
            and selection.instrument in (None, row.instrument)
            and (row.day or date.min) >= (selection.since or date.min)
        ]
        return build_cohort(database, space, rows, Replicates.ONE_RUN)
