"""Progress bars on stderr."""

import sys
from collections.abc import Iterable, Iterator


def show_progress[Item](items: Iterable[Item], title: str, unit: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, with a progress bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from tqdm import tqdm

    yield from tqdm(items, desc=title, unit=f" {unit}", total=total, leave=False, delay=0.5)
