"""Processor instructions that the compiled loops need and numba does not offer."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from pacblend._types import Array

_intrinsic: Any = intrinsic  # its stubs count the typing context, which callers do not pass
AHEAD = 5  # rows


@_intrinsic
def from_bits(_context: Any, _bits: Any) -> Any:
    def cast(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float64))

    return types.float64(types.int64), cast


@_intrinsic
def to_bits(_context: Any, _value: Any) -> Any:
    def cast(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.int64))

    return types.int64(types.float64), cast


@_intrinsic
def prefetch(_context: Any, _address: Any) -> Any:
    def hint(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(2), flag(1)])

    return types.void(types.int64), hint


@njit(cache=True, nogil=True, inline="always")
def prefetch_row(table: Array, row: int) -> None:
    """Start to bring a row into the cache. This is only a hint, so the row need not exist."""
    address = np.int64(table.ctypes.data) + row * table.strides[0]
    for offset in range(0, min(table.shape[1] * table.itemsize + 63, 2048), 64):
        prefetch(address + offset)
