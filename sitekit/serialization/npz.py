"""Named arrays as npz bytes, without pickle."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sitekit_calibration.errors import InputError


def encode_arrays(arrays: Mapping[str, NDArray[Any] | bytes]) -> bytes:
    """Encode `arrays` as an npz file. A bytes value is stored as an array of uint8."""
    buffer = io.BytesIO()
    members = {
        name: np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value for name, value in arrays.items()
    }
    np.savez(buffer, allow_pickle=False, **members)
    return buffer.getvalue()


def decode_arrays(content: bytes, source_name: str) -> dict[str, NDArray[Any]]:
    """Decode the npz file `content`."""
    try:
        return dict(np.load(io.BytesIO(content), allow_pickle=False))
    except ValueError, EOFError, zipfile.BadZipFile:
        raise InputError(f"{source_name} is damaged. Restore it from a backup.") from None
