"""Single values of a site, stored as JSON under a key."""

import json
from typing import Any

from sitekit.serialization.json_encoding import encode_json
from sitekit.spectra.feature_space import FeatureSpace
from sitekit.storage.database import Database
from sitekit.targets import Target


def read_metadata(database: Database, key: str) -> Any:
    """Return the value of `key`, or None."""
    text = database.fetch_value("SELECT value FROM meta WHERE key = ?", key)
    return None if text is None else json.loads(text)


def write_metadata(database: Database, key: str, value: object) -> None:
    """Set the value of `key`."""
    database.execute("REPLACE INTO meta (key, value) VALUES (?, ?)", (key, encode_json(value)))


def read_feature_space(database: Database) -> FeatureSpace | None:
    """Return the site's feature space, or None while it has no spectra."""
    fingerprint = database.fetch_value("SELECT value FROM meta WHERE key = 'fingerprint'")
    if fingerprint is None or not database.fetch_value("SELECT 1 FROM spectra"):
        return None
    space = FeatureSpace(tuple(read_metadata(database, "columns")))
    space.require_fingerprint(fingerprint, "This site")
    return space


def write_feature_space(database: Database, space: FeatureSpace) -> None:
    """Set the site's feature space."""
    write_metadata(database, "columns", space.columns)
    database.execute("REPLACE INTO meta (key, value) VALUES ('fingerprint', ?)", (space.fingerprint,))


def read_target(database: Database) -> Target:
    """Return the site's target."""
    return Target(**read_metadata(database, "target") or {})
