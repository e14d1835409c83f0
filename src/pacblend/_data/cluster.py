"""Parts summarised on Dask workers. Only summaries move, and they merge in a tree."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import dask

from pacblend._data.sources import Columnar, Part, S, Source, summarise
from pacblend._errors import InputError
from pacblend._machine import fitting_threads
from pacblend._types import Ints

_FAN_IN = 4


class DaskSource(Source):
    """Its parts are `Part` objects, or delayed values that become one on a worker."""

    def reduce(self, start: Callable[[], S], models: Ints | None = None) -> S:
        self.passes += 1
        shared = dask.delayed(start, traverse=False)
        level = [dask.delayed(_summarise)(shared, part, models) for part in self.parts]
        while len(level) > 1:
            runs = (level[k : k + _FAN_IN] for k in range(0, len(level), _FAN_IN))
            level = [dask.delayed(_merge)(*run) for run in runs]
        found = level[0].compute()
        if isinstance(found, InputError):
            raise found
        return found


def _summarise(start: Callable[[], S], part: Part, models: Ints | None) -> S | InputError:
    if models is not None and isinstance(part, Columnar):  # a delayed part would claim to be
        part = part.only(models)
    # A refusal travels as a value, so that the earliest row's wins whichever worker is quickest.
    try:
        with fitting_threads(1):
            return summarise(start, [part])
    except InputError as error:
        return error


def _merge(*summaries: Any) -> Any:
    for summary in summaries:
        if isinstance(summary, InputError):
            return summary
    total = deepcopy(summaries[0])  # the inputs must survive, in case this task is run again
    for later in summaries[1:]:
        total = total.merge(later)
    return total
