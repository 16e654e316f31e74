"""The column options and the id pattern that a site remembers from its imports."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from sitekit.readers.discovery import DiscoveryOptions, compile_id_pattern
from sitekit.readers.labels import LabelColumns, LabelOptions, LabelTable, hash_header
from sitekit.serialization.versioned_json import DocumentFormat
from sitekit.site.directory import Site
from sitekit.storage.database import Database
from sitekit.storage.metadata import read_metadata, read_target, write_metadata
from sitekit.targets import Target

_METADATA_KEY = "import_options"
_MAX_SAVED_LAYOUTS = 20


@dataclass(frozen=True)
class SavedOptions:
    """`columns` is by header hash, with the most recently used first."""

    columns: dict[str, LabelColumns] = field(default_factory=dict)
    id_pattern: str = ""


_OPTIONS_FORMAT = DocumentFormat("sitekit import options", SavedOptions)


def read_saved_options(database: Database) -> SavedOptions:
    """Return what the site remembers."""
    document = read_metadata(database, _METADATA_KEY)
    return (
        SavedOptions() if document is None else _OPTIONS_FORMAT.decode(document.encode(), f"The store {database.path}")
    )


def save_options(database: Database, tables: Iterable[LabelTable], id_pattern: str | None) -> None:
    """Remember the options with which `tables` were read, and `id_pattern` if it is given."""
    saved = read_saved_options(database)
    used = {hash_header(labels.table): labels.columns for labels in tables if labels.columns != LabelColumns()}
    columns = dict(islice((used | saved.columns | used).items(), _MAX_SAVED_LAYOUTS))
    updated = SavedOptions(columns, saved.id_pattern if id_pattern is None else id_pattern)
    if updated != saved:
        write_metadata(database, _METADATA_KEY, _OPTIONS_FORMAT.encode(updated).decode())


def build_discovery_options(
    site: Site,
    database: Database,
    columns: LabelColumns | None = None,
    id_pattern: str | None = None,
    target: Target | None = None,
) -> DiscoveryOptions:
    """Combine the user's `columns` and `id_pattern` with the site's rules and saved options."""
    saved = read_saved_options(database)
    rules = site.read_settings().get_label_rules(target or read_target(database))
    return DiscoveryOptions(
        labels=LabelOptions(columns or LabelColumns(), rules, saved.columns),
        excluded_paths=[site.path],
        id_pattern=compile_id_pattern(saved.id_pattern if id_pattern is None else id_pattern),
        scratch_root=site.scratch_root,
    )
