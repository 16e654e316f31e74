"""Requests and responses as Flower records."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict
from pydantic import TypeAdapter

from sitekit.federation.limits import PROTOCOL_VERSION
from sitekit.federation.requests import Request, RequestBody
from sitekit.federation.responses import Response, ResponseBody
from sitekit_calibration.errors import InputError

_REQUEST_ADAPTER: TypeAdapter[RequestBody] = TypeAdapter(RequestBody)
_RESPONSE_ADAPTER: TypeAdapter[ResponseBody] = TypeAdapter(ResponseBody)
_MAX_JSON_BYTES = 200_000
_RAW_ARRAY_TYPE = "sitekit.raw"  # bare bytes, because a .npy header could request any amount of memory


class MalformedMessageError(ValueError):
    """A message does not match the protocol."""


class ProtocolVersionError(MalformedMessageError):
    """The coordinator uses the protocol `version`."""

    def __init__(self, version: object) -> None:
        super().__init__(
            f"The coordinator uses protocol version {version!s:.20}, "
            f"but this sitekit uses version {PROTOCOL_VERSION}. Install the same release of sitekit on both."
        )
        self.version = version


def encode_request(request: Request) -> RecordDict:
    """Encode `request`."""
    weights = None if request.weights is None else request.weights.astype("<f4", copy=False).tobytes()
    return _encode_record(
        _REQUEST_ADAPTER.dump_json(request.body), {"weights": weights, "ciphertext": request.ciphertext}
    )


def encode_response(response: Response) -> RecordDict:
    """Encode `response`, after validating it against the allowlist."""
    body = _RESPONSE_ADAPTER.dump_json(response.body, warnings="error")
    _RESPONSE_ADAPTER.validate_json(body)
    masked = None if response.masked is None else response.masked.astype("<u4", copy=False).tobytes()
    return _encode_record(body, {"masked": masked, "ciphertext": response.ciphertext})


def decode_request(content: RecordDict) -> Request:
    """Decode a request, or raise `MalformedMessageError`."""
    with _translate_errors():
        body, parts = _decode_record(content, {"weights", "ciphertext"})
        document = json.loads(body)
        if document["kind"] == "describe" and document.get("protocol", 1) != PROTOCOL_VERSION:
            raise ProtocolVersionError(document.get("protocol", 1))
        weights = np.frombuffer(parts["weights"], "<f4") if "weights" in parts else None
        return Request(_REQUEST_ADAPTER.validate_json(body), weights, parts.get("ciphertext"))


def decode_response(content: RecordDict) -> Response:
    """Decode a response, or raise `MalformedMessageError`."""
    with _translate_errors():
        body, parts = _decode_record(content, {"masked", "ciphertext"})
        masked = np.frombuffer(parts["masked"], "<u4") if "masked" in parts else None
        return Response(_RESPONSE_ADAPTER.validate_json(body), masked, parts.get("ciphertext"))


def get_payload(content: RecordDict) -> dict[str, bytes]:
    """Return the bytes that an encoded message carries, by name: its JSON, then its binary parts."""
    return {"json": str(content.config_records["config"]["json"]).encode()} | {
        name: array.data for name, array in content.array_records["arrays"].items()
    }


def _encode_record(body: bytes, parts: Mapping[str, bytes | None]) -> RecordDict:
    arrays = {
        name: Array("uint8", (len(data),), _RAW_ARRAY_TYPE, data) for name, data in parts.items() if data is not None
    }
    return RecordDict({"config": ConfigRecord({"json": body.decode()}), "arrays": ArrayRecord(arrays)})


def _decode_record(content: RecordDict, allowed_names: set[str]) -> tuple[bytes, dict[str, bytes]]:
    parts = get_payload(content)
    body = parts.pop("json")
    if len(body) > _MAX_JSON_BYTES or parts.keys() - allowed_names:
        raise ValueError(f"a message has {len(body)} bytes of JSON and the parts {sorted(parts)}")
    return body, parts


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except MalformedMessageError:
        raise
    except (KeyError, TypeError, ValueError, RecursionError, InputError) as error:
        raise MalformedMessageError(str(error)) from error
