"""Unlabelled samples and unmatched labels whose ids a spreadsheet or a naming scheme may have separated."""

import re
from collections.abc import Mapping

from sitekit.storage.import_reports import UnmatchedLabel


def normalize_sample_id(sample_id: str) -> str:
    """Remove what spreadsheets and typists change: letter case, punctuation, leading zeros and number formats."""
    text = re.sub(r"[.,]0+$", "", sample_id.casefold())
    if re.fullmatch(r"\d+([.,]\d+)?e\+?\d{1,2}|\d{12,40}", text):
        text = f"{float(text.replace(',', '.')):.3g}"
        text = text if "e+1" in text or "e+2" in text else str(int(float(text)))
    # Separate numbers stay separate, so that 26M000001-1 differs from 26M000011.
    return "-".join(token.lstrip("0") or "0" for token in re.findall(r"\d+|[^\W\d_]+", text))


def describe_near_miss(sample_id: str, labels_by_normalized_id: Mapping[str, UnmatchedLabel]) -> str:
    """Return a remark on the label that `sample_id` nearly matches, or an empty string."""
    label = labels_by_normalized_id.get(normalize_sample_id(sample_id))
    if label:
        hint = "Leading zeros were lost" if label.sample_id.lstrip("0") == sample_id.lstrip("0") else "They look alike"
    else:
        parts = (part for part in re.split(r"[_\s]+", sample_id) if len(part) > 3 and part != sample_id)
        label = next(filter(None, (labels_by_normalized_id.get(normalize_sample_id(part)) for part in parts)), None)
        hint = "If that is its id, extract it with --id-pattern"
    if label is None or label.sample_id == sample_id:
        return ""
    return f"has no label, and {label.sample_id!r} in row {label.row_number} has no spectrum. {hint}."
