"""A multipart upload, saved as the directory that it came from."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

from sitekit.readers.bruker_metadata import ACQUISITION_FILE_NAMES, get_sample_directory
from sitekit.readers.discovery import IDENTIFICATIONS_STEM, TABLE_SUFFIXES, Discovery, DiscoveryOptions
from sitekit.readers.identifications import IdentificationFile
from sitekit.readers.source_path import SourcePath
from sitekit.system.zip_files import split_relative_path
from sitekit.targets import Target
from sitekit_calibration.errors import InputError

MAX_UPLOAD_BYTES = 300_000_000
MAX_FILES = 20_000  # a run directory has about 1,000
_IDENTIFICATION_SUFFIXES = TABLE_SUFFIXES | {".xlsx", ".xls", ".txt"}


@dataclass(frozen=True)
class SavedUpload:
    """The spectra of an upload, and its identifications if it has any."""

    source: SourcePath
    identifications: IdentificationFile | None
    excluded_paths: list[Path]


def limit_request_size(request: Request) -> Request:
    """Return `request` with a body that raises a 413 error once it is known to exceed `MAX_UPLOAD_BYTES`."""
    declared = request.headers.get("content-length", "")
    byte_count = 0

    def require_within_limit(size: int) -> None:
        if size > MAX_UPLOAD_BYTES:
            raise HTTPException(
                413, f"The upload is over the limit of {MAX_UPLOAD_BYTES:,} bytes. Send one run at a time."
            )

    async def receive_message() -> Message:
        nonlocal byte_count
        message = await request.receive()
        byte_count += len(message.get("body", b""))
        require_within_limit(byte_count)
        return message

    require_within_limit(int(declared) if declared.isdecimal() else 0)
    return Request(request.scope, receive_message)


def save_upload(form: FormData, directory: Path, target: Target, options: DiscoveryOptions) -> SavedUpload:
    """Save the files of `form` below `directory`. Without a file in `identifications`, one among `files` is used."""
    uploads = [part for part in form.getlist("files") if isinstance(part, UploadFile)]
    if not uploads:
        raise InputError("Send the spectra as multipart files in the field `files`, each named by its relative path.")
    root = SourcePath(directory / "upload", "", "upload")
    sources = []
    for upload in uploads:
        if not (parts := split_relative_path(upload.filename or "")):
            raise InputError(f"The file name {upload.filename!r} is not a relative path.")
        sources.append(root / "/".join(parts))
        _save_file(upload, sources[-1].path)
    for source in sources:
        if (
            source.path.name.lower() in ACQUISITION_FILE_NAMES
            and root.path not in get_sample_directory(source.path.parent).parents
        ):
            raise InputError(
                f"{source.display_name} is one spot without its sample's folder, which holds the sample id. "
                "Upload the sample's or the run's folder."
            )

    parts_given = [part for part in form.getlist("identifications") if part and getattr(part, "filename", True)]
    candidates: dict[Path, IdentificationFile] = {}
    for part in parts_given:
        if not isinstance(part, UploadFile):
            raise InputError("Send the identifications as a file.")
        path = directory / f"identifications-{len(candidates)}"
        _save_file(part, path)
        candidates[path] = IdentificationFile(path, target, part.filename or "")
    if not candidates and len(sources) > 1:
        candidates = {
            source.path: file
            for source in sources
            if (file := _read_if_identifications(source, target, Discovery(directory, options)))
        }
    if len(candidates) > 1:
        raise InputError(
            f"Send one file of identifications, got: {', '.join(file.name for file in candidates.values())}."
        )
    return SavedUpload(
        sources[0] if len(sources) == 1 else root, next(iter(candidates.values()), None), list(candidates)
    )


def _read_if_identifications(source: SourcePath, target: Target, discovery: Discovery) -> IdentificationFile | None:
    is_named_so = source.path.stem.lower() == IDENTIFICATIONS_STEM
    if not is_named_so and (
        source.path.suffix.lower() not in _IDENTIFICATION_SUFFIXES or discovery.is_spectrum_file(source)
    ):
        return None
    try:
        return IdentificationFile(source.path, target, source.display_name)
    except InputError:
        if is_named_so:
            raise
        return None


def _save_file(upload: UploadFile, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            shutil.copyfileobj(upload.file, file)
    except FileExistsError:
        raise InputError(
            f"Two files are named {upload.filename!r}. Name each by its path inside the run's folder."
        ) from None
    except OSError as error:
        raise InputError(f"The file {upload.filename!r} cannot be stored: {error.strerror}.") from None
