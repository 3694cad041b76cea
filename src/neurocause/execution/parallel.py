"""The one way that scans, folds and sweeps are run in parallel: on this machine, or on a Dask cluster."""

import functools
import gc
import math
import multiprocessing
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, chdir, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import joblib
import psutil
from joblib.externals.loky import process_executor
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from threadpoolctl import ThreadpoolController

from neurocause.errors import InputError
from neurocause.execution.cluster import on_cluster
from neurocause.gpus import gpu_failures, work_among_others
from neurocause.settings import Settings

T = TypeVar("T")
_LOST_WORKERS = 2  # that are replaced before a run gives up
_JOBS_PER_GPU = 4
_LEAK_BYTES = 2 * 10**9
_SECONDS_TO_START, _SECONDS_TO_JUDGE = 2.0, 0.8  # workers spend the first on their imports, and as much on torch
_SHARE_IF_RUNNING = 0.2  # of both, where an earlier step has started them
# Seeds, thread counts and the working folder belong to a process, so it runs one task at a time.
_ONE_AT_A_TIME = threading.RLock()


def run_tasks(
    function: Callable[..., T],
    arguments: Iterable[tuple[Any, ...]],
    count: int,
    label: str,
    settings: Settings,
    are_slow: bool = False,
) -> list[T]:
    """Call a function many times, in parallel, and return the results in order.

    Every task gets the same number of threads wherever it runs, so `jobs` and `scheduler` never change a result.

    Parameters
    ----------
    function : callable
    arguments : a tuple for each call
    count : how many tuples there are
    label : what the progress bar says
    settings : Settings
        The workers or the cluster, and the threads of each task.
    are_slow : bool
        Whether the first calls are known to take seconds each. Otherwise, unless `jobs` is set, they begin in this
        process, and workers start only once what is left is seen to be worth it.
    """
    if not count:
        return []
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()  # what this process reserved for an earlier step, the workers may need
    tasks: Iterator[tuple[Any, ...]] = ((function, Path.cwd(), settings.threads, *each) for each in arguments)
    if settings.scheduler:
        return list(tracked(on_cluster(_as_task, tasks, settings), count, label, settings))
    jobs, starts, results = _jobs(settings) if count > 1 else 1, list[float](), list[T]()
    workers = _on_this_machine(tasks, jobs) if jobs > 1 and (are_slow or settings.jobs) else None
    with closing(tracked(range(count), count, label, settings)) as counted:
        for done in counted:
            starts.append(time.perf_counter())
            if not workers and _is_worth_workers(starts, count - done, jobs):
                workers = _on_this_machine(tasks, jobs)
            results.append(next(workers) if workers else _as_task(*next(tasks)))
    return [*results, *(workers or ())]  # joblib stops its workers unless it is asked to its end


def sharing_gpu(settings: Settings, estimators: Iterable[object]) -> Settings:
    """Every worker loads its own copy of CUDA, so by default only a few of a large machine's cores start one."""
    if settings.jobs or all(getattr(estimator, "device", "cpu") == "cpu" for estimator in estimators):
        return settings
    return settings.model_copy(update={"jobs": min(_jobs(settings), _JOBS_PER_GPU * _gpus(settings))})


def one_per_gpu(settings: Settings) -> Settings:
    """For tasks that each fill a GPU."""
    return settings.model_copy(update={"jobs": min(_jobs(settings), _gpus(settings))})


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    with _ONE_AT_A_TIME, ExitStack() as stack:
        pools = _thread_pools(len(sys.modules))
        # Whatever computes with torch has imported it by now.
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        with pools.limit(limits=count):
            yield


def tracked(results: Iterable[T], count: int, label: str, settings: Settings) -> Generator[T, None, None]:
    """Show progress on standard error: a bar in a terminal, a line in a log."""
    console = Console(stderr=True, quiet=not settings.progress)
    if not console.is_terminal:
        console.print(f"{label} ({count})", markup=False, highlight=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        yield from progress.track(results, total=count, description=label)


@functools.lru_cache(maxsize=1)
def _thread_pools(imported_modules: int) -> ThreadpoolController:
    """Searched for again only after an import. The search runs in a callback from C, where a Ctrl-C is lost."""
    return ThreadpoolController()


def _jobs(settings: Settings) -> int:
    return settings.jobs or max(1, joblib.cpu_count() // settings.threads)


def _gpus(settings: Settings) -> int:
    from neurocause.devices import gpu_count  # loads torch

    return 1 if settings.scheduler else gpu_count(settings.device)


def _is_worth_workers(starts: list[float], left: int, jobs: int) -> bool:
    """`starts` are the times at which each task so far began here, and now."""
    imports = 2 if "torch" in sys.modules else 1
    share = _SHARE_IF_RUNNING if multiprocessing.active_children() else imports
    cost = share * _SECONDS_TO_START
    # The first task may have paid for an import.
    first = 0 if len(starts) < 2 or starts[1] - starts[0] > cost else 1
    seconds, done = starts[-1] - starts[first], len(starts) - 1 - first
    return seconds > min(share, 1) * _SECONDS_TO_JUDGE and seconds / done * (left - math.ceil(left / jobs)) > cost


def _on_this_machine(tasks: Iterator[tuple[Any, ...]], jobs: int) -> Iterator[Any]:
    unfinished: deque[tuple[Any, ...]] = deque()

    def handed_out(again: list[tuple[Any, ...]]) -> Iterator[Any]:
        for task in chain(again, tasks):
            if not any(task is known for known in again):
                unfinished.append(task)
            yield joblib.delayed(_as_task)(*task)

    for _ in range(_LOST_WORKERS + 1):
        with joblib.parallel_config("loky", initializer=_start_worker, initargs=(os.getpid(),)):
            # Arrays go through pipes: a shared-memory file would outlive a killed job, with participants' data in it.
            pool = joblib.Parallel(jobs, return_as="generator", batch_size=1, max_nbytes=None)
        try:
            for result in pool(handed_out(list(unfinished))):
                unfinished.popleft()
                yield result
            return
        except BrokenExecutor:
            continue
    raise InputError(
        "Worker processes keep being killed, most likely for lack of memory. Run the same command with fewer "
        "--jobs; finished work is kept."
    )


def _start_worker(parent: int) -> None:
    """A worker leaves when its parent is killed; it would otherwise go on for minutes."""

    def watch() -> None:
        # Not by os.getppid: on Windows it never changes, and in a virtual environment it is a launcher's.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    work_among_others()
    # loky takes growth of 300 MB for a leak and replaces the worker, but importing torch alone costs that much.
    process_executor._MAX_MEMORY_LEAK_SIZE = _LEAK_BYTES
    gc.freeze()  # a worker may collect garbage every second, and need not search torch for it


def _as_task(function: Callable[..., T], folder: Path, threads: int, *arguments: Any) -> T:
    # Workers outlive a call, so theirs may no longer be the folder that relative paths start from.
    with gpu_failures(), using_threads(threads), chdir(folder):
        return function(*arguments)
