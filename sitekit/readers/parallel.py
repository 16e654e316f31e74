"""An order-preserving map over a thread or process pool, in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import batched
from typing import Any

import numpy as np

from sitekit.system.imports import enable_fast_imports, import_spectrum_libraries
from sitekit.system.processes import exit_with_parent

_THREAD_CHUNK_SIZE = 4
_MAX_THREADS = 4  # a quarter of the time per spectrum is under the interpreter lock
_PROCESS_CHUNK_SIZE = 32
_MAX_PENDING_CHUNKS = 8  # for each worker
_SINGLE_THREAD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_RETAINED_HEAP_BYTES = 8 << 20


def map_in_parallel[Task, Result, Other](
    function: Callable[[Task], Result], task_type: type[Task], items: Iterable[Task | Other], *, uses_processes: bool
) -> Generator[Result | Other]:
    """Replace each `task_type` in `items` by its result from `function`, and pass other items through."""
    worker_count = os.process_cpu_count() or 1
    if uses_processes and worker_count > 1:
        chunks = batched(items, _PROCESS_CHUNK_SIZE, strict=False)
        yield from _map_chunks(function, task_type, chunks, _get_process_pool(worker_count), worker_count)
        return
    _retain_heap()
    worker_count = min(worker_count, _MAX_THREADS)
    with ThreadPoolExecutor(worker_count) as pool:
        yield from _map_chunks(
            function, task_type, batched(items, _THREAD_CHUNK_SIZE, strict=False), pool, worker_count
        )


def _map_chunks[Task, Result, Other](
    function: Callable[[Task], Result],
    task_type: type[Task],
    chunks: Iterable[tuple[Task | Other, ...]],
    pool: Executor,
    worker_count: int,
) -> Iterator[Result | Other]:
    pending: deque[tuple[tuple[Any, ...], Future[list[Result]] | None]] = deque()

    def collect_oldest_chunk() -> Iterator[Result | Other]:
        chunk, future = pending.popleft()
        results = iter(future.result() if future else ())
        return (next(results) if isinstance(item, task_type) else item for item in chunk)

    for chunk in chunks:
        tasks = [item for item in chunk if isinstance(item, task_type)]
        pending.append((chunk, pool.submit(_map_tasks, function, tasks) if tasks else None))
        if len(pending) > _MAX_PENDING_CHUNKS * worker_count:
            yield from collect_oldest_chunk()
    while pending:
        yield from collect_oldest_chunk()


def _map_tasks[Task, Result](function: Callable[[Task], Result], tasks: list[Task]) -> list[Result]:
    return [function(task) for task in tasks]


def _get_process_pool(worker_count: int) -> Executor:
    """Return the shared pool. Its workers start with its first task."""
    # Unlike multiprocessing, loky needs no `if __name__ == "__main__"` in the caller's script.
    from loky import get_reusable_executor

    pool: Executor = get_reusable_executor(
        worker_count, initializer=_initialize_worker, initargs=(os.getpid(),), env=_SINGLE_THREAD_ENVIRONMENT
    )
    return pool


def _initialize_worker(parent_id: int) -> None:
    exit_with_parent(parent_id)
    _retain_heap()
    enable_fast_imports()
    import_spectrum_libraries()


def _retain_heap() -> None:
    """Free one large block, which raises glibc's trim threshold.

    Otherwise each spectrum's temporary arrays are returned to the kernel and faulted in again.
    """
    np.empty(_RETAINED_HEAP_BYTES, np.uint8)
