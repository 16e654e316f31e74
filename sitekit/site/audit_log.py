"""The record of everything that has left a site. An entry is on disk before its message is sent."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass

from sitekit.serialization.versioned_json import require_supported_version
from sitekit.site.directory import Site
from sitekit.system.clock import get_timestamp
from sitekit.system.files import PRIVATE_MODE

AUDIT_FILE_NAME = "audit.jsonl"
_FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class AuditEntry:
    """One message or export. `content` has every field except arrays and files, which `size` and `sha256` cover."""

    time: str
    to: str
    kind: str
    run: str | None
    round: int | None
    fields: list[str]
    size: int
    sha256: str
    content: Mapping[str, object]


@dataclass(frozen=True, kw_only=True)
class Disclosure:
    """What is about to leave: the exact `payload`, its readable `content`, and the names of its binary parts."""

    recipient: str
    kind: str
    payload: Iterable[bytes]
    content: Mapping[str, object]
    binary_fields: Iterable[str] = ()
    run: str | None = None
    round_number: int | None = None


def record_disclosure(site: Site, disclosure: Disclosure) -> None:
    """Append an entry for `disclosure`, and sync it."""
    digest = hashlib.sha256()
    size = 0
    for part in disclosure.payload:
        digest.update(part)
        size += len(part)
    entry = AuditEntry(
        time=get_timestamp(),
        to=disclosure.recipient,
        kind=disclosure.kind,
        run=disclosure.run,
        round=disclosure.round_number,
        fields=[*disclosure.content, *disclosure.binary_fields],
        size=size,
        sha256=digest.hexdigest(),
        content=disclosure.content,
    )
    path = site.path / AUDIT_FILE_NAME
    path.touch(PRIVATE_MODE)
    with path.open("a+b", buffering=0) as file:
        file.seek(max(file.tell() - 1, 0))
        is_truncated = file.read(1) not in (b"", b"\n")
        data = b"\n" * is_truncated + json.dumps({"format_version": _FORMAT_VERSION, **asdict(entry)}).encode() + b"\n"
        while data:
            data = data[file.write(data) :]
        os.fsync(file.fileno())


def read_audit_log(site: Site) -> list[AuditEntry]:
    """Return every entry, oldest first."""
    path = site.path / AUDIT_FILE_NAME
    entries = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        # A truncated line belongs to a message that was therefore never sent.
        with suppress(ValueError):
            document = json.loads(line)
            require_supported_version(str(path), document.pop("format_version"), _FORMAT_VERSION)
            entries.append(AuditEntry(**document))
    return entries
