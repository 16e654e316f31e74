"""Results as HL7 v2.5.1 ORU^R01 messages. A call is a preliminary prediction, never a susceptibility result."""

import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import hl7

from sitekit.prediction.results import Result
from sitekit.site.settings import Hl7Settings
from sitekit.storage.predictions import ResultStatus
from sitekit.system.files import GROUP_READABLE_MODE, write_file
from sitekit.system.hashing import hash_text
from sitekit.targets import Call, Target
from sitekit_calibration.decisions import Decision

ENCODING = "utf-8"
_CONTROL_ID_LENGTH = 20
_PRELIMINARY = "P"
_CORRECTED = "C"
_DISCLAIMER = "Predicted from a MALDI-TOF spectrum. This is not a susceptibility result: wait for the AST."
_CORRECTION_NOTE = "This replaces the earlier prediction for this sample, which must no longer be used."
_SEPARATORS = hl7.parse("MSH|^~\\&|")

type Components = str | tuple[str, ...]


def compute_control_id(result: Result) -> str:
    """Return the message's control id, which is the same whenever `result` is sent."""
    return hash_text(repr((result.result_id, result.reported_at, result.run, result.sample_id, result.call))).hex()[
        :_CONTROL_ID_LENGTH
    ]


def encode_message(result: Result, target: Target, settings: Hl7Settings) -> bytes:
    """Encode `result` with the site's own identifiers and codes."""
    reported_at = _format_time(result.reported_at)
    acquired = _format_time(result.acquired) or reported_at
    is_correction = result.status == ResultStatus.AMENDED
    status = _CORRECTED if is_correction else _PRELIMINARY
    test = (settings.test_code, f"Prediction from MALDI-TOF: {target}", settings.coding_system)
    probability = (
        settings.probability_code,
        f"Predicted probability of {target.class_names.positive}",
        settings.coding_system,
    )
    header: dict[int, Components] = {
        3: settings.sending_application,
        4: settings.sending_facility,
        5: settings.receiving_application,
        6: settings.receiving_facility,
        7: reported_at,
        9: ("ORU", "R01", "ORU_R01"),
        10: compute_control_id(result),
        11: "P",
        12: "2.5.1",
        18: "UNICODE UTF-8",
    }
    notes = filter(None, (_DISCLAIMER, is_correction and _CORRECTION_NOTE, result.reason))
    observation: dict[int, Components] = {
        11: status,
        14: acquired,
        17: (f"model-{result.model}", f"sitekit model {result.model}", "L"),
    }
    segments = [
        _encode_segment("MSH|^~\\&", header, first_field=3),
        _encode_segment("OBR", {1: "1", 3: result.sample_id, 4: test, 7: acquired, 22: reported_at, 25: status}),
        *(_encode_segment("NTE", {1: str(number), 3: str(note)}) for number, note in enumerate(notes, 1)),
        _encode_segment(
            "OBX", {1: "1", 2: "CE", 3: test, 5: _describe_call(Call(result.call), target, settings), **observation}
        ),
        _encode_segment(
            "OBX",
            {
                1: "2",
                2: "NM",
                3: probability,
                5: "" if result.probability is None else f"{result.probability:.6f}",
                **observation,
            },
        ),
    ]
    return "".join(f"{segment}\r" for segment in segments).encode(ENCODING)


def write_message_file(directory: Path, result: Result, target: Target, settings: Hl7Settings) -> None:
    """Write the message of `result` into `directory`, under a name that sorts in the order of the log."""
    path = directory / f"{result.result_id:09}-{compute_control_id(result)}.hl7"
    write_file(path, encode_message(result, target, settings), mode=GROUP_READABLE_MODE)


def _describe_call(call: Call, target: Target, settings: Hl7Settings) -> tuple[str, str, str]:
    if call.decision is Decision.ABSTAIN:
        code = settings.invalid_code if call is Call.INVALID else settings.await_code
        return code, f"No prediction ({call})", settings.coding_system
    code = settings.resistant_code if call.decision is Decision.POSITIVE else settings.susceptible_code
    subject = call if target.is_mrsa else f"{call} ({target.drug})"
    return code, f"Predicted {subject}, not confirmed by AST", settings.coding_system


def _encode_segment(name: str, values: Mapping[int, Components], first_field: int = 1) -> str:
    cells = (values.get(number, "") for number in range(first_field, max(values) + 1))
    return "|".join([name, *("^".join(map(_escape_text, [cell] if isinstance(cell, str) else cell)) for cell in cells)])


def _escape_text(text: str) -> str:
    # The library would write non-ASCII letters as Latin-1 escapes, which contradicts the declared character set.
    return re.sub(r"[\x00-\x7f]+", lambda match: str(_SEPARATORS.escape(match[0])), text)


def _format_time(timestamp: str) -> str:
    if "T" not in timestamp:
        return timestamp.replace("-", "")
    return datetime.fromisoformat(timestamp).strftime("%Y%m%d%H%M%S%z")
