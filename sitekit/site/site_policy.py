"""The error limits and calibration period that belong to the site, whichever model is active."""

from dataclasses import dataclass, field, replace
from datetime import date

from sitekit.models.site_model import SiteModel
from sitekit.serialization.versioned_json import DocumentFormat
from sitekit.storage.database import Database
from sitekit.storage.metadata import read_metadata, write_metadata
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.policy import Policy

_METADATA_KEY = "site_policy"


@dataclass(frozen=True)
class SitePolicy:
    """What every new model is calibrated under. `since` is as in `Provenance`, and `model` last set the limits."""

    policy: Policy = field(default_factory=Policy)
    since: dict[str, date] = field(default_factory=dict)
    model: int = 0


_POLICY_FORMAT = DocumentFormat("sitekit site policy", SitePolicy)


def read_site_policy(database: Database) -> SitePolicy:
    """Return the site's policy."""
    document = read_metadata(database, _METADATA_KEY)
    return SitePolicy() if document is None else _POLICY_FORMAT.decode(document.encode(), f"The store {database.path}")


def adopt_model_policy(database: Database, model: SiteModel) -> None:
    """Take the policy of a newly activated `model`. A model older than the current policy can only tighten it."""
    current = read_site_policy(database)
    policy = replace((model.calibration or Calibration()).policy, method=Policy.method, reject=None)
    adopted = SitePolicy(policy, model.provenance.since, model.version)
    if model.version < current.model:
        stricter = replace(
            policy,
            very_major_limit=min(policy.very_major_limit, current.policy.very_major_limit),
            major_limit=min(policy.major_limit, current.policy.major_limit),
            confidence=max(policy.confidence, current.policy.confidence),
        )
        adopted = replace(current, policy=stricter)
    write_metadata(database, _METADATA_KEY, _POLICY_FORMAT.encode(adopted).decode())
