# SPDX-License-Identifier: GPL-3.0-or-later
"""Worker processes that never outlive their parent, even if it is killed."""

import itertools
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, ProcessPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

PARENT_POLL_INTERVAL_S = 0.2
QUEUED_TASKS_PER_WORKER = 2  # Keeps the workers busy, without a future for each of a million items.


def map_in_processes(
    task: Callable[[Any], T],
    items: Sequence[Any],
    jobs: int | None = None,
    *,
    is_ordered: bool = True,
    use_fork: bool = False,
) -> Generator[T, None, None]:
    """Yield ``task(item)`` for each item. Closing the generator kills the workers.

    Args:
        jobs: The maximum number of processes; None is one per core. One job runs in this process.
        is_ordered: If false, each result is yielded as soon as it is ready.
        use_fork: Forked workers import nothing again, but ``task`` must not use a library that has
            started threads or a GPU context in this process.
    """
    worker_count = min(jobs or _count_cores(), len(items))
    if worker_count <= 1:
        yield from map(task, items)
        return
    with _open_executor(worker_count, use_fork) as executor:
        futures = (executor.submit(task, item) for item in items)
        if is_ordered:
            yield from (future.result() for future in list(futures))
            return
        pending = set(itertools.islice(futures, QUEUED_TASKS_PER_WORKER * worker_count))
        while pending:
            done, pending = wait(pending, return_when=FIRST_COMPLETED)
            pending.update(itertools.islice(futures, len(done)))
            yield from (future.result() for future in done)


def call_in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    """Return ``function(*arguments)`` from a new interpreter with this one's ``sys.path``."""
    with _open_executor(1, use_fork=False) as executor:
        return executor.submit(function, *arguments).result()


@contextmanager
def _open_executor(worker_count: int, use_fork: bool) -> Generator[Executor, None, None]:
    options: dict[str, Any] = {"initializer": _initialize_worker, "initargs": (os.getpid(),)}
    if use_fork:
        other_children = set(multiprocessing.active_children())
        context = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(worker_count, context, **options) as executor:
            try:
                yield executor
            finally:
                for worker in set(multiprocessing.active_children()) - other_children:
                    worker.kill()
        return
    # Unlike the standard library's "spawn", loky does not run the main script again in each worker.
    from joblib.externals import loky

    thread_count = os.environ.get("OMP_NUM_THREADS", str(max(_count_cores() // worker_count, 1)))
    executor = loky.ProcessPoolExecutor(
        worker_count, env={"OMP_NUM_THREADS": thread_count}, **options
    )
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


def _count_cores() -> int:
    return len(os.sched_getaffinity(0))


def _initialize_worker(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_exit_when_orphaned, args=(parent_pid,), daemon=True).start()


def _exit_when_orphaned(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(PARENT_POLL_INTERVAL_S)
    os._exit(1)
