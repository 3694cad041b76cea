import os
import time

import pytest

from neurocause import Settings
from neurocause.execution import parallel


@pytest.mark.parametrize(("seconds", "processes"), [(0, 1), (0.05, 2)])
def test_workers_take_over_only_where_they_save_time(seconds, processes, monkeypatch):
    def task(number):
        time.sleep(seconds)
        return number, os.getpid()

    monkeypatch.setattr(parallel, "_jobs", lambda settings: 2)
    monkeypatch.setattr(parallel, "_SECONDS_TO_START", 0.1)
    numbers, where = zip(*parallel.run_tasks(task, zip(range(30)), 30, "", Settings(progress=False)), strict=True)
    assert numbers == tuple(range(30)) and where[0] == os.getpid()
    assert len({each == os.getpid() for each in where}) == processes
