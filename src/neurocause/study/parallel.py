"""The one way that scans and folds are run in parallel."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any, TypeVar

import joblib
import torch
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from threadpoolctl import threadpool_limits

from neurocause.settings import Settings

T = TypeVar("T")


def run_tasks(
    function: Callable[..., T], arguments: Iterable[tuple[Any, ...]], count: int, label: str, settings: Settings
) -> list[T]:
    """Call `function` with each of `count` argument tuples, and return the results in order.

    Every task gets the same number of threads however many run at once, so `jobs` never changes a result.
    """
    if not count:
        return []
    jobs = 1 if count == 1 else settings.jobs or max(1, joblib.cpu_count() // settings.threads)
    tasks = (joblib.delayed(_as_task)(function, Path.cwd(), settings.threads, *each) for each in arguments)
    pool = joblib.Parallel(jobs, return_as="generator", batch_size=1)
    return list(tracked(pool(tasks), count, label, settings))


def tracked(results: Iterable[T], count: int, label: str, settings: Settings) -> Iterator[T]:
    """Show progress on standard error: a bar in a terminal, a line in a log."""
    console = Console(stderr=True, quiet=not settings.progress)
    if not console.is_terminal:
        console.print(f"{label} ({count})", markup=False, highlight=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        yield from progress.track(results, total=count, description=label)


def _as_task(function: Callable[..., T], folder: Path, threads: int, *arguments: Any) -> T:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        # Workers outlive a call, so theirs may no longer be the folder that relative paths start from.
        with chdir(folder), threadpool_limits(threads):
            return function(*arguments)
    finally:
        torch.set_num_threads(before)
