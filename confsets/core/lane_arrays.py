"""Arrays whose every element is sixteen lanes, so that a plain loop solves sixteen like problems at once.

`as_lanes` views `floats[..., start : start + 16]` as such an array, which a kernel indexes as usual.
Lanes never mix, so a problem's answer does not depend on its lane or on its neighbours.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core.cgutils import unpack_tuple
from numba.extending import overload
from numba.np.arrayobj import populate_array

from confsets.core import lanes
from confsets.core.jit import kernel

LANES = lanes._lanes
_FLOATS = ir.VectorType(ir.DoubleType(), lanes.WIDTH)
_BITS = ir.VectorType(ir.IntType(64), lanes.WIDTH)


@lanes.intrinsic
def as_lanes(typing: Any, floats: Any, start: Any) -> Any:
    """The same memory as sixteen entries of the last axis of C-ordered `floats`; unchecked."""
    viewed = types.Array(LANES, floats.ndim - 1, "A", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(floats)(context, builder, values[0])
        target = context.make_array(viewed)(context, builder)
        populate_array(
            target,
            data=builder.bitcast(builder.gep(source.data, [values[1]]), _FLOATS.as_pointer()),
            shape=unpack_tuple(builder, source.shape)[:-1],
            strides=unpack_tuple(builder, source.strides)[:-1],
            itemsize=context.get_constant(types.intp, 8 * lanes.WIDTH),
            meminfo=source.meminfo,
        )
        context.nrt.incref(builder, floats, values[0])
        return target._getvalue()

    is_plain = floats.dtype == types.float64 and floats.layout == "C"
    return (viewed(floats, types.intp), generate) if is_plain else None


@lanes.intrinsic
def if_above(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if a > b, and else `otherwise`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", values[0], values[1]), values[2], values[3])

    return LANES(LANES, LANES, LANES, LANES), generate


@lanes.intrinsic
def _frexp(typing: Any, x: Any) -> Any:
    """(m, e) with x = m 2^e and m between the roots of 1/2 and 2, for a positive normal number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], _BITS)
        root_half = _BITS([int(np.float64(math.sqrt(0.5)).view(np.int64))] * lanes.WIDTH)
        shift = _BITS([52] * lanes.WIDTH)
        exponent = builder.ashr(builder.sub(bits, root_half), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _FLOATS)
        # Through 32 bits, which every processor converts in vector registers.
        short = builder.trunc(exponent, ir.VectorType(ir.IntType(32), lanes.WIDTH))
        return context.make_tuple(builder, signature.return_type, [mantissa, builder.sitofp(short, _FLOATS)])

    return types.UniTuple(LANES, 2)(LANES), generate


@kernel(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def log(x: Any) -> Any:
    """Of a positive normal number, to 1e-13, by the series of log m = 2 atanh((m - 1) / (m + 1))."""
    mantissa, exponent = _frexp(x)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    fourth = square * square
    low = (2.0 + square * (2 / 3)) + fourth * (2 / 5 + square * (2 / 7))
    high = (2 / 9 + square * (2 / 11)) + fourth * (2 / 13 + square * (2 / 15))
    return ratio * (low + fourth * fourth * high) + exponent * math.log(2.0)


overload(operator.iadd)(lambda a, b: (lambda a, b: a + b) if a == LANES else None)
overload(operator.isub)(lambda a, b: (lambda a, b: a - b) if a == LANES else None)

# Under NUMBA_DISABLE_JIT, as for debugging, the last axis of a plain array serves as the lanes.
if config.DISABLE_JIT:  # type: ignore[attr-defined]
    log = np.log

    def as_lanes(floats: Any, start: int) -> Any:  # type: ignore[no-redef]
        return floats[..., start : start + lanes.WIDTH]

    def if_above(a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return np.where(a > b, then, otherwise)
