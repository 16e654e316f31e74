"""`evaluate --scores`: any model's scores, with or without a calibration file."""

from pathlib import Path

from sitekit.analysis.validation import Validation
from sitekit.readers.score_file import ScoreFile
from sitekit.serialization.calibration_file import CALIBRATION_FORMAT
from sitekit.targets import MRSA_TARGET
from sitekit_calibration.evaluation import ClassifiedRows


def evaluate_score_file(score_file: ScoreFile, calibration_path: Path | None = None) -> Validation:
    """Evaluate the scores in `score_file`, under the calibration at `calibration_path` if given."""
    data, _ = score_file.read_scores()
    data.require_both_classes(MRSA_TARGET.class_names)
    calibration = CALIBRATION_FORMAT.read(calibration_path) if calibration_path else None
    facts = {
        "Scores": f"column {score_file.score_column} of {score_file.path.name}",
        "Isolates": MRSA_TARGET.describe_counts(*data.class_counts),
        "Since": str(score_file.since or ""),
        "Instrument": score_file.instrument or "",
    }
    if calibration_path and calibration:
        facts["Calibration"] = (
            f"{calibration_path.name}, from "
            f"{MRSA_TARGET.describe_counts(calibration.positive_count, calibration.negative_count)}"
        )
    return Validation(
        subject=score_file.path.name,
        target=MRSA_TARGET,
        rows=ClassifiedRows.from_scores(data, calibration),
        calibration=calibration,
        facts={heading: fact for heading, fact in facts.items() if fact},
    )
