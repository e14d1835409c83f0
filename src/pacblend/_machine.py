"""Threads and memory: how much of the machine a job may use."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from pacblend._errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_ALWAYS_FITS = 2**28
_lock = threading.Lock()
_holders: list[Any] = []  # one entry per fit under way; the first knows the original limits


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be seen)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def own_threads(n_jobs: int | None) -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many threads of our own may run instead.

    With ``n_jobs=None`` that is as many as BLAS had, so OMP_NUM_THREADS and threadpoolctl apply.
    """
    with _lock:
        allowed = min((library["num_threads"] for library in _blas().info()), default=1)
        _holders.append(None if _holders else _blas().limit(limits=1))
    try:
        yield allowed if n_jobs is None else effective_n_jobs(n_jobs)
    finally:
        with _lock:
            if (limiter := _holders.pop()) is not None:
                limiter.restore_original_limits()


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
