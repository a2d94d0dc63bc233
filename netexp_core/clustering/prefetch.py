"""A hint that lets compiled loops overlap their waits for memory."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from ..arrays import Array


def prefetch(array: Array, position: Any) -> None:
    """Start to load `array[position]` into the cache. It changes no result, and any position is safe."""


@intrinsic
def _instruction(typing_context: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # for reading, into every level, as data

    return types.void(array, types.uint64), generate


@overload(prefetch)
def _compiled(array: Any, position: Any) -> Any:
    def call(array: Any, position: Any) -> None:
        _instruction(array, position)

    return call
