"""Threads and memory: how much of the machine a job may use."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

from pacblend._errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_ALWAYS_FITS = 2**28
_lock = threading.Lock()
_holders: list[tuple[Any, int]] = []  # for each fit under way: the first's limiter and threads


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be seen)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def fitting_threads(n_jobs: int | None) -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many threads of our own may run instead.

    With ``n_jobs=None`` that is as many as BLAS had, so OMP_NUM_THREADS and threadpoolctl apply.
    """
    with _lock:
        _holders.append(_holders[0] if _holders else _hold_blas())
        limiter, allowed = _holders[0]
    try:
        yield allowed if n_jobs is None else effective_n_jobs(n_jobs)
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                limiter.restore_original_limits()
                _release_control()


def _hold_blas() -> tuple[Any, int]:
    counts = [library["num_threads"] for library in _blas().info()]
    limiter = _blas().limit(limits=1)
    _release_control()
    return limiter, min(counts) if counts else _cores()


def _release_control() -> None:
    """threadpoolctl ignores other threads until the one that set a limit leaves a ``with``.

    The last fit to end, which restores the limits, may run on another thread than the first.
    """
    with _blas().limit(limits=None):
        pass


def _cores() -> int:
    """For a BLAS that cannot be asked, such as Apple's."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked), cpu_count()) if asked.isdecimal() and int(asked) else cpu_count()


def shares(items: Sequence[Item], count: int) -> list[Sequence[Item]]:
    """Up to ``count`` runs of nearly equal length, in order."""
    count = max(1, min(count, len(items)))
    return [items[len(items) * k // count : len(items) * (k + 1) // count] for k in range(count)]


def in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], stop: threading.Event | None = None
) -> list[Result]:
    """One thread per item. The earliest item's error wins; ``stop`` tells the rest to give up."""
    if len(items) == 1:
        return [function(items[0])]
    with ThreadPoolExecutor(len(items)) as pool:
        try:
            return list(pool.map(function, items))
        finally:
            if stop is not None:
                stop.set()


def fits_in_memory(size: float) -> bool:
    return size <= _ALWAYS_FITS or size <= _available()


def require_memory(size: float, job: str, remedy: str) -> None:
    """Refuse, before it starts, a job that needs more bytes than are free."""
    if not fits_in_memory(size):
        raise InputError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory, and {_available() / 1e9:,.1f} GB "
            f"are free. {remedy}"
        )


def _available() -> int:
    import psutil

    return int(psutil.virtual_memory().available)
