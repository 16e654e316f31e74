"""Results on stdout: one JSON object, or lines for a person."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sitekit.targets import Target

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_MAX_LISTED_ITEMS = 10


def print_sanitized(text: str, *, to_stderr: bool = False) -> None:
    """Print `text` without terminal control characters, and with escapes for characters that the stream lacks."""
    stream = sys.stderr if to_stderr else sys.stdout
    encoded = _CONTROL_CHARACTERS.sub("?", text).encode(stream.encoding, "backslashreplace")
    print(encoded.decode(stream.encoding), file=stream, flush=True)


def print_result(result: object, lines: Iterable[str], *, as_json: bool, target: Target | None = None) -> None:
    """Print `result` as JSON with the class names of `target`, or else `lines`."""
    from sitekit.serialization.json_encoding import encode_json
    from sitekit.targets import MRSA_TARGET

    print_sanitized(encode_json(result, target or MRSA_TARGET) if as_json else "\n".join(lines))


def format_table(rows: Iterable[Sequence[object]], left_aligned_count: int = 1) -> Iterator[str]:
    """Align the first `left_aligned_count` columns of `rows` to the left, and the others to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.ljust(width) if index < left_aligned_count else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield "  ".join(padded).rstrip()


def format_truncated_list(title: str, items: Sequence[str], max_count: int = _MAX_LISTED_ITEMS) -> Iterator[str]:
    """List the first `max_count` of `items` under `title`, if there are any."""
    if items:
        yield f"{title}:"
        yield from (f"  {item}" for item in items[:max_count])
    if len(items) > max_count:
        yield f"  and {len(items) - max_count} more"
