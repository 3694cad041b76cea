"""Tasks on the workers of a Dask scheduler, which must see the same files and run the same neurocause."""

import ctypes
import os
import platform
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from neurocause.errors import InputError, needs_extra
from neurocause.execution.cache import Cache
from neurocause.execution.code import package_hash
from neurocause.gpus import work_among_others
from neurocause.settings import Settings

_CONNECT_SECONDS = 15
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_TASKS_PER_WORKER = 2  # more would only hold their inputs in memory


def on_cluster(function: Callable[..., Any], tasks: Iterator[tuple[Any, ...]], settings: Settings) -> Iterator[Any]:
    """The results in order. Workers may come and go: the scheduler gives a lost one's tasks to another."""
    with needs_extra("cluster"):
        import distributed
    try:
        client = distributed.Client(settings.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {settings.scheduler} ({error}). Check --scheduler."
        ) from None
    with client, _marker(Cache(settings, "training", []).folder) as marker:
        running, results, due = distributed.as_completed(loop=client.loop), {}, 0
        places: dict[Any, int] = {}
        numbered, shared = enumerate(tasks), (marker, package_hash())
        while True:
            with _connected(client):
                room = _TASKS_PER_WORKER * max(len(client.nthreads()), 2) - len(places)
            for place, task in islice(numbered, max(room, 0)):
                with _connected(client):
                    running.add(future := client.submit(_Task(function, task, *shared), pure=False))
                places[future] = place
            if not places:
                return
            future = next(running)
            try:
                results[places.pop(future)] = future.result()
            except (distributed.KilledWorker, distributed.CancelledError, distributed.comm.CommClosedError) as error:
                raise _lost(error) from None
            while due in results:
                yield results.pop(due)
                due += 1


@contextmanager
def _marker(folder: Path) -> Iterator[Path]:
    """A file by which workers show that they see the cache. Windows could not reopen a NamedTemporaryFile."""
    marker = folder / f".marker-{uuid.uuid4().hex}"
    marker.touch(mode=0o600)
    try:
        yield marker
    finally:
        marker.unlink(missing_ok=True)


@contextmanager
def _connected(client: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # what a closed client raises has no class of its own in older releases
        if client.status == "running" and not isinstance(error, OSError):
            raise
        raise _lost(error) from None


def _lost(error: BaseException) -> InputError:
    return InputError(
        f"The cluster lost a task ({type(error).__name__}): the scheduler stopped, or its workers keep being killed. "
        "Check their memory and run the same command; finished work is kept."
    )


class _Task:
    """Opaque to Dask, which would otherwise search the arguments for tasks of its own."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], marker: Path, code: str) -> None:
        self.function, self.arguments, self.marker, self.code = function, arguments, marker, code

    def __call__(self) -> Any:
        if self.code != package_hash():
            raise InputError("A worker has other versions of neurocause or its libraries. Use one environment for all.")
        try:
            self.marker.open().close()
        except OSError:
            raise InputError(
                f"A worker cannot read {self.marker.parent}. Put --cache and the cohort on a shared file system."
            ) from None
        _keep_freed_memory()
        work_among_others()
        return self.function(*self.arguments)


def _keep_freed_memory() -> None:
    """Dask has glibc hand each freed array back to the system, which makes training nearly three times as slow.

    These are the values that glibc would otherwise reach by itself.
    """
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**26)
