"""Conversion of results to JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Any

from sitekit.serialization.field_names import CLASS_SPECIFIC_KEYS, get_serialized_name
from sitekit.targets import MRSA_TARGET, Target


def convert_to_json_value(value: object, target: Target = MRSA_TARGET) -> Any:
    """Convert the dataclasses, models, named tuples, paths and dates in `value` to plain JSON values.

    Each field gets its serialized name for `target`. NaN and infinity become None.
    """
    match value:
        case Enum():
            return value.value
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case date():
            return value.isoformat()
        case Path():
            return str(value)
        case Mapping():
            return {
                _name_classes(str(key), target): convert_to_json_value(child, target) for key, child in value.items()
            }
        case list() | tuple() | frozenset() if not hasattr(value, "_fields"):
            return [convert_to_json_value(child, target) for child in value]
    return convert_to_json_value(get_serialized_fields(value), target)


def get_serialized_fields(record: object) -> dict[str, Any]:
    """Return the fields of a dataclass, model or named tuple under their serialized names."""
    names = (
        [member.name for member in fields(record)]
        if is_dataclass(record)
        else getattr(record, "_fields", None) or vars(record)
    )
    return {get_serialized_name(name): getattr(record, name) for name in names}


def encode_json(value: object, target: Target = MRSA_TARGET, indent: int | None = None) -> str:
    """Encode `value` as JSON; see `convert_to_json_value`."""
    return json.dumps(convert_to_json_value(value, target), indent=indent)


def _name_classes(key: str, target: Target) -> str:
    if target.is_mrsa or key not in CLASS_SPECIFIC_KEYS:
        return key
    return key.replace("mrsa", target.class_names.positive).replace("mssa", target.class_names.negative)
