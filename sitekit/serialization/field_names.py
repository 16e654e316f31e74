"""The serialized names of stored and printed fields.

Serialized names are file formats and the `--json` interface, so they never change. A field is serialized under its
Python name unless it is listed here: to rename a field in Python, add its serialized name.
"""

SERIALIZED_NAMES = {
    # Calibrations and metrics
    "positive_count": "mrsa",
    "negative_count": "mssa",
    "positives_needed": "mrsa_needed",
    "negatives_needed": "mssa_needed",
    "thresholds": "rule",
    "negative_below": "mssa_below",
    "positive_above": "mrsa_above",
    "positive_called_positive": "mrsa_called_mrsa",
    "positive_called_negative": "mrsa_called_mssa",
    "positive_withheld": "mrsa_withheld",
    "negative_called_positive": "mssa_called_mrsa",
    "negative_called_negative": "mssa_called_mssa",
    "negative_withheld": "mssa_withheld",
    "change_index": "since",
    "coverage_projections": "outlook",
    # Models
    "outlier_bounds": "bounds",
    "median_similarity": "typical",
    "abstain_threshold": "unusual",
    "invalid_threshold": "unlike",
    "max_feature_value": "largest",
    "feature_count": "width",
    "attributions": "drivers",
    "explained_count": "rows",
    # Imports
    "usable_positive_count": "usable_mrsa",
    "usable_negative_count": "usable_mssa",
    "report_path": "full_list",
    "partitions": "parts",
    "message_text": "remark",
    # Federations
    "run_config": "plan",
    "timeout_seconds": "deadline",
}


# Printed with the target's own class names in place of mrsa and mssa.
CLASS_SPECIFIC_KEYS = frozenset(
    {
        "wrong_mssa_calls",
        "wrong_mrsa_calls",
        *(key for key in SERIALIZED_NAMES.values() if "mrsa" in key or "mssa" in key),
    }
)


def get_serialized_name(field_name: str) -> str:
    """Return the key under which the field `field_name` is stored and printed."""
    return SERIALIZED_NAMES.get(field_name, field_name)
