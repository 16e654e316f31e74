"""The format of calibration files."""

from sitekit.serialization.versioned_json import DocumentFormat
from sitekit_calibration.calibration import Calibration

# Version 2 adds `fitted_prevalence`, whose default is right for version 1.
CALIBRATION_FORMAT = DocumentFormat("sitekit calibration", Calibration, upgrades=[dict])
