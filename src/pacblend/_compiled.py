"""The one way in which a loop is compiled. Importing this loads numba."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Loop], Loop]:
    """``numba.njit`` without the GIL, cached on disk wherever a cache can be written."""

    def decorate(loop: Loop) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(loop)
        except RuntimeError:  # numba's word that no folder is writable, as in a locked container
            return njit(nogil=True, **options)(loop)

    return decorate
