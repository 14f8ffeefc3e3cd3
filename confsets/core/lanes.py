"""A numba type for sixteen floats held in vector registers.

numba's automatic vectoriser gives up on short loops and on `exp`, which is all that kernel sums are.
Lanes take + - * / with one another and with scalars. LLVM maps them to whatever the processor has.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core.cgutils import get_or_insert_function
from numba.cpython.unsafe import numbers
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16

# Callers pass one argument fewer than an intrinsic's definition takes, which mypy cannot follow.
intrinsic: Any = extending.intrinsic

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_FUSE = ("contract",)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    )


def _widened(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _lanes:
        return value
    scalar = context.cast(builder, value, numba_type, types.float64)
    return _shuffled(builder, builder.insert_element(_VECTOR(None), scalar, ir.IntType(32)(0)), [0] * WIDTH)


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=_FUSE)


def _subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b, flags=_FUSE)


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=_FUSE)


def _divide(builder: Any, a: Any, b: Any) -> Any:
    return builder.fdiv(a, b)


def _root(builder: Any, a: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR])
    return builder.call(get_or_insert_function(builder.module, signature, f"llvm.sqrt.v{WIDTH}f64"), [a])


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _where_above(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, _VECTOR(None))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_widened(context, builder, *pair) for pair in pairs))

    return generate


_OPERATORS = {operator.add: _add, operator.sub: _subtract, operator.mul: _multiply, operator.truediv: _divide}
for _operator, _emit in _OPERATORS.items():
    type_callable(_operator)(lambda context: lambda a, b: _lanes if _lanes in (a, b) else None)
    for _operands in ((_Lanes, _Lanes), (_Lanes, types.Float), (types.Float, _Lanes)):
        lower_builtin(_operator, *_operands)(_lanewise(_emit))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a, b: (_lanes(a, b), _lanewise(emit)))


def _reduction(emit: Callable[..., Any]) -> Any:
    def fold(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            halves = (_shuffled(builder, vector, list(range(at, at + half))) for at in (0, half))
            vector = emit(builder, *halves)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return intrinsic(lambda typing, a: (types.float64(a), _lanewise(fold)))


def _exp(builder: Any, x: Any) -> Any:
    def constant(value: float) -> Any:
        return _VECTOR([value] * WIDTH)

    # Adding 1.5 * 2^52 rounds x / log 2 to a whole number, which lands in the low bits.
    shifter = constant(1.5 * 2**52)
    shifted = _add(builder, _multiply(builder, x, constant(1 / math.log(2))), shifter)
    rest = _subtract(builder, x, _multiply(builder, builder.fsub(shifted, shifter), constant(math.log(2))))
    # Estrin's scheme: a shorter chain of dependent steps than Horner's.
    terms, power = [constant(1 / math.factorial(degree)) for degree in range(12)], rest
    while len(terms) > 1:
        pairs = [terms[at : at + 2] for at in range(0, len(terms), 2)]
        terms = [
            _add(builder, low, _multiply(builder, high[0], power)) if high else low for low, *high in pairs
        ]
        power = _multiply(builder, power, power)
    series = terms[0]
    exponent = builder.shl(builder.bitcast(shifted, _BITS), _BITS([52] * WIDTH))
    scaled = builder.bitcast(builder.add(builder.bitcast(series, _BITS), exponent), _VECTOR)
    return builder.select(builder.fcmp_ordered(">", x, constant(-700.0)), scaled, constant(0.0))


minimum = _binary(_smaller)
maximum = _binary(_larger)
zero_unless_above = _binary(_where_above)
total = _reduction(_add)
least = _reduction(_smaller)
full = intrinsic(lambda typing, value: (_lanes(value), _lanewise(lambda builder, vector: vector)))
sqrt = intrinsic(lambda typing, x: (_lanes(x), _lanewise(_root)))
# For x < 700, to a relative 1e-13; exactly 0 below -700, so that no subnormal slows the processor.
exp = intrinsic(lambda typing, x: (_lanes(x), _lanewise(_exp)))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


def _is_plain(array: Any) -> bool:
    return array.dtype == types.float64 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """Sixteen floats from a flat position in a C-ordered array; unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return (_lanes(array, types.intp), generate) if _is_plain(array) else None


@intrinsic
def store(typing: Any, array: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return (types.void(array, types.intp, _lanes), generate) if _is_plain(array) else None


trailing_zeros: Any = numbers.trailing_zeros

# Under NUMBA_DISABLE_JIT, as for debugging, the kernels run as Python and lanes are small arrays.
if config.DISABLE_JIT:  # type: ignore[attr-defined]
    minimum, maximum, total, least, sqrt = np.minimum, np.maximum, np.sum, np.min, np.sqrt
    full = partial(np.full, WIDTH, dtype=float)

    def zero_unless_above(a: Any, b: Any) -> Any:
        return np.where(a > b, a, 0.0)

    def trailing_zeros(bits: Any) -> int:
        return (int(bits) & -int(bits)).bit_length() - 1

    def exp(x: Any) -> Any:
        return np.where(x > -700, np.exp(x), 0.0)

    def load(array: Any, at: int) -> Any:  # type: ignore[no-redef]
        return array.reshape(-1)[at : at + WIDTH].copy()

    def store(array: Any, at: int, value: Any) -> None:  # type: ignore[no-redef]
        array.reshape(-1)[at : at + WIDTH] = value
