"""Scratch copies of a site with new partitions, for repeated experiments."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from sitekit.ingestion.partitioning import assign_folds
from sitekit.site.directory import Site
from sitekit.storage.changed_ids import mark_all_changed, reset_changed_ids
from sitekit.storage.copies import copy_database
from sitekit.storage.partitions import clear_folds
from sitekit.system.files import PRIVATE_MODE, write_file


@contextmanager
def create_repartitioned_copy(site: Site, seed: int) -> Iterator[Site]:
    """Yield a copy of the data and settings of `site`, with its patients assigned to parts at random by `seed`."""
    with tempfile.TemporaryDirectory(prefix="sitekit-") as scratch_directory:
        copy = Site(Path(scratch_directory, site.name))
        write_file(copy.settings_path, site.settings_path.read_bytes(), mode=PRIVATE_MODE)
        with site.open_database() as database:
            copy_database(database, copy.database_path)
        with copy.begin_transaction() as database:
            reset_changed_ids(database)
            mark_all_changed(database)
            clear_folds(database)
            assign_folds(database, np.random.default_rng(seed))
        yield copy
