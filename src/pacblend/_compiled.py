"""The ways in which a loop is compiled. numba is loaded only when one is."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Loop], Loop]:
    """``numba.njit`` without the GIL, cached on disk wherever a cache can be written."""
    from numba import njit

    def decorate(loop: Loop) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(loop)
        except RuntimeError:  # numba's word that no folder is writable, as in a locked container
            return njit(nogil=True, **options)(loop)

    return decorate


class Loops:
    """Functions that run as plain Python until that has cost enough to be worth compiling.

    Both ways do the same arithmetic in the same order, and so give the same numbers.
    """

    def __init__(self, patience: float) -> None:
        self.patience = patience  # the seconds of plain Python that are left to this process
        self._helpers: list[Callable[..., Any]] = []
        self._compiled: dict[Callable[..., Any], Callable[..., Any]] = {}

    def helper(self, function: Loop) -> Loop:
        """Mark a function that the loops call."""
        self._helpers.append(function)
        return function

    def run(self, loop: Callable[..., Any], seconds: float, *arguments: Any) -> Any:
        """Call a loop that would take about this long as plain Python."""
        self.patience -= seconds
        if self.patience >= 0:
            with np.errstate(all="ignore"):
                return loop(*arguments)
        if loop not in self._compiled:
            from numba.extending import register_jitable

            while self._helpers:
                register_jitable(error_model="numpy")(self._helpers.pop())
            self._compiled[loop] = compiled(error_model="numpy")(loop)
        return self._compiled[loop](*arguments)
