"""JSON documents that state their format and its version, and are upgraded when read."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from sitekit.serialization.field_names import get_serialized_name
from sitekit.serialization.json_encoding import convert_to_json_value
from sitekit.system.files import DEFAULT_MODE, write_file
from sitekit_calibration.errors import InputError

if TYPE_CHECKING:
    from pydantic import TypeAdapter, ValidationError

type Upgrade = Callable[[dict[str, Any]], dict[str, Any]]


def require_supported_version(name: str, version: object, current_version: int) -> int:
    """Return `version`, or raise `InputError` unless it is from 1 to `current_version`."""
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{name} is damaged: its format version must be a positive integer, got {version!r}.")
    if version > current_version:
        raise InputError(
            f"{name} has format version {version}, but this sitekit reads up to version {current_version}. "
            "It was made by a newer sitekit: upgrade to open it."
        )
    return version


def describe_validation_error(error: ValidationError) -> str:
    """Return the location and cause of the first problem in `error`."""
    first = error.errors()[0]
    cause = "unknown setting" if first["type"] in ("extra_forbidden", "unexpected_keyword_argument") else first["msg"]
    return f"{'.'.join(map(str, first['loc']))}: {cause}".removeprefix(": ")


@dataclass(frozen=True)
class DocumentFormat[Value]:
    """One file format. `upgrades[i]` converts the keys of version i + 1 to those of version i + 2."""

    name: str
    value_type: type[Value]
    upgrades: Sequence[Upgrade] = ()

    @property
    def version(self) -> int:
        """The version that is written."""
        return len(self.upgrades) + 1

    @cached_property
    def _validator(self) -> TypeAdapter[Any]:
        from pydantic import ConfigDict, TypeAdapter

        # A standard dataclass inherits the configuration only from an enclosing type, here a union.
        config = ConfigDict(extra="forbid", alias_generator=get_serialized_name)
        return TypeAdapter(cast("Any", self.value_type) | None, config=config)

    def encode(self, value: Value) -> bytes:
        """Encode `value` in the current version."""
        document = {"format": self.name, "format_version": self.version, **convert_to_json_value(value)}
        return (json.dumps(document, indent=1) + "\n").encode()

    def decode(self, content: bytes, source_name: str) -> Value:
        """Decode `content` of any supported version. Unknown keys are rejected."""
        from pydantic import ValidationError

        try:
            document = json.loads(content)
        except ValueError as error:
            raise InputError(f"{source_name} is not a {self.name} file: it is not valid JSON ({error}).") from None
        if not isinstance(document, dict) or document.pop("format", None) != self.name:
            raise InputError(f"{source_name} is not a {self.name} file.")
        version = require_supported_version(source_name, document.pop("format_version", None), self.version)
        try:
            for upgrade in self.upgrades[version - 1 :]:
                document = upgrade(document)
            return cast("Value", self._validator.validate_python(document))
        except (ValidationError, KeyError, TypeError) as error:
            cause = describe_validation_error(error) if isinstance(error, ValidationError) else repr(error)
            raise InputError(f"{source_name} is damaged ({cause}). Restore it from a backup or its source.") from None

    def write(self, path: Path, value: Value, *, mode: int = DEFAULT_MODE) -> None:
        """Write `value` to `path` atomically."""
        write_file(path, self.encode(value), mode=mode)

    def read(self, path: Path) -> Value:
        """Read the document at `path`."""
        return self.decode(path.read_bytes(), str(path))
