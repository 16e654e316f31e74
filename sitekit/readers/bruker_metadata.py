"""The sample id and run of a Bruker acquisition, from its directories and Biotyper's JSON files."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from sitekit.readers.records import Acquisition, SourceFormat
from sitekit.readers.source_path import SourcePath
from sitekit.system.files import escape_surrogates

HEADER_FILE_NAMES = ("acqu", "acqus")
ACQUISITION_FILE_NAMES = ("fid", *HEADER_FILE_NAMES)
SPOT_DIRECTORY = re.compile(r"\d+_([A-Z]{1,2}\d{1,2})(_\d+)?(_\d+S?(Lin|Ref))?", re.IGNORECASE)
_MODE_DIRECTORY = re.compile(r"\d+S?(Lin|Ref)", re.IGNORECASE)
_CALIBRANT = re.compile(r"bts([\W_]*\d{1,2}|[\W_]+[a-z]+)?|autocalibration.*", re.IGNORECASE)
_MAX_JSON_BYTES = 10_000_000


class _RunInfo(NamedTuple):
    name: str
    sample_ids: Mapping[str, str]  # by the analyte's directory name


def is_calibrant(acquisition: Acquisition) -> bool:
    """Return whether `acquisition` is a calibration standard."""
    return bool(_CALIBRANT.fullmatch(acquisition.sample_id)) or acquisition.run == "Autocalibration"


def describe_bruker_acquisition(source: SourcePath, files: list[Path]) -> Acquisition:
    """Describe the acquisition in `source`. Its id is from Biotyper's files, or else the directory above the spot."""
    depth, spot = _locate_below_sample(source.path)
    sample_directory = get_sample_directory(source.path)
    analyte = _read_json_object(sample_directory / "info")
    run_file = sample_directory.parent / "runInfo.json"
    run = _read_run_info(run_file, source.compute_cache_key(run_file) if run_file.is_file() else "")
    analyte_id = _get_text(analyte, "AnalyteId")
    sample_id = (
        run.sample_ids.get(sample_directory.name.lower()) or analyte_id or escape_surrogates(sample_directory.name)
    )
    return Acquisition(
        source=source.display_name,
        sample_id=sample_id,
        run=run.name or _get_text(analyte, "ProjectName") or escape_surrogates(sample_directory.parent.name),
        run_path=source.get_ancestor(depth + 1),
        path=source.path,
        format=SourceFormat.BRUKER,
        cache_key=f"{source.compute_cache_key(*files)}|{sample_id}",
        alias="" if analyte_id == sample_id else analyte_id,
        spot=spot,
    )


def get_sample_directory(directory: Path) -> Path:
    """Return the directory that names the sample of the acquisition in `directory`."""
    depth, _ = _locate_below_sample(directory)
    return directory.parents[depth - 1] if depth else directory


def _locate_below_sample(directory: Path) -> tuple[int, str]:
    """Return the depth of `directory` below its sample, and its spot: 3 and A1 for `<sample>/0_A1/1/1SLin`."""
    names = directory.parts[:1:-1]
    for depth, name in enumerate(names[:3], 1):
        if spot := SPOT_DIRECTORY.fullmatch(name):
            return depth, spot[1].upper()
        if not (_MODE_DIRECTORY.fullmatch(name) or (name.isdigit() and len(name) < 3)):
            break
    # A directory that is named for the instrument mode is never an id, because every sample has one.
    if not (names and _MODE_DIRECTORY.fullmatch(names[0])):
        return 0, ""
    return (2 if names[1:2] == ("1",) else 1), ""


@lru_cache(maxsize=8)
def _read_run_info(path: Path, _cache_key: str) -> _RunInfo:
    run = _read_json_object(path)
    analytes = run.get("Analytes")
    sample_ids = {}
    for analyte in analytes if isinstance(analytes, list) else ():
        if isinstance(analyte, dict):
            is_standard = re.search("bts|calib", _get_text(analyte, "AnalyteType"), re.IGNORECASE)
            sample_ids[_get_text(analyte, "AnalyteUid").lower()] = (
                "BTS" if is_standard else _get_text(analyte, "AnalyteId")
            )
    return _RunInfo(_get_text(run, "ProjectName"), sample_ids)


def _read_json_object(path: Path) -> Mapping[str, object]:
    """Read a JSON object. A missing or partly written file is empty, so that the next source of the id is used."""
    try:
        with path.open("rb") as file:
            content = json.loads(file.read(_MAX_JSON_BYTES))
    except OSError, ValueError, RecursionError:
        return {}
    return content if isinstance(content, dict) else {}


def _get_text(json_object: Mapping[str, object], key: str) -> str:
    value = json_object.get(key)
    return "" if value is None else escape_surrogates(str(value)).strip()
