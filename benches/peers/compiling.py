"""What the Numba peers share."""

import zlib
from pathlib import Path

import numba
from numba.core import cgutils, types
from numba.extending import intrinsic, overload, register_jitable

#: Numba's cache watches only a kernel's own file, and not those of the functions that it inlines.
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
#: A function that is plain Python when Python calls it. Numba inlines it, so that the sizes and
#: options that a kernel was compiled for fold away, as if it had been written for them alone.
inlined = register_jitable(forceinline=True, error_model="numpy")


def compiled(kernel, *key, parallel=False):
    """Compile a closure, and keep it on disk under the constants that it closes over."""
    kernel.__qualname__ = "_".join(map(str, (kernel.__qualname__, *key, parallel, _SOURCES)))
    return numba.njit(kernel, parallel=parallel, cache=True, error_model="numpy")


def zeros(size):
    """Up to 1,024 floats. Numba puts them on the stack, where a few of them become registers."""
    return [0.0] * size


@intrinsic
def _stack(_):
    def emit(context, builder, *_):
        double = context.get_value_type(types.float64)
        room = cgutils.alloca_once(builder, double, 1024)
        room.align = 64
        return room

    return types.CPointer(types.float64)(), emit


@overload(zeros, inline="always")
def _zeros(size):
    def on_stack(size):
        array = numba.carray(_stack(), size)
        for j in range(size):
            array[j] = 0.0
        return array

    return on_stack
