"""Eight floats as one value in compiled code, so that the kernels use the processor's vector units on short loops.

LLVM splits the value into whatever registers the machine has. `+ - * /` work between lanes, and with a float.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from surrofem.core.compiling import compiler, subroutine

WIDTH = 8

# Kernels allocate nothing and are never passed as values, so reference counts and C entry points need not be compiled.
compiled = compiler(no_cfunc_wrapper=True, _nrt=False)
callee = subroutine(no_cfunc_wrapper=True, _nrt=False)
inlined = subroutine(no_cfunc_wrapper=True, _nrt=False, forceinline=True)  # where passing the arrays costs most

_primitive: Any = intrinsic
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _LanesType()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, index_kinds = signature.args[:2]
    index = cgutils.unpack_tuple(builder, arguments[1])
    index = [context.cast(builder, one, its, types.intp) for one, its in zip(index, index_kinds, strict=True)]
    index += [context.get_constant(types.intp, 0)] * (kind.ndim - len(index))
    pointer = cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, arguments[0]), index
    )
    return builder.bitcast(pointer, _VECTOR.as_pointer())


def _holds_lanes(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float64 and array.layout == "C"


@_primitive
def load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes that start at a tuple index of a contiguous array. A short index is filled up with zeros."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return (_LANES(array, index), generate) if _holds_lanes(array) else None


@_primitive
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return (types.void(array, index, _LANES), generate) if _holds_lanes(array) else None


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    one = builder.insert_element(ir.Constant(_VECTOR, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None))


def _lanewise(build: Callable[..., Any], result: Any = _LANES) -> tuple[Any, Any]:
    """Intrinsics of one and of two operands, each lanes or a float, that emit `build(builder, *vectors)`."""

    def typed(*operands: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return build(builder, *(_spread(builder, argument) for argument in arguments))

        return result(*(_LANES if operand == _LANES else types.float64 for operand in operands)), generate

    return intrinsic(lambda typing, one: typed(one)), intrinsic(lambda typing, one, other: typed(one, other))


def _call(name: str) -> Callable[..., Any]:
    def build(builder: Any, value: Any) -> Any:
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), name)
        return builder.call(function, [value])

    return build


def _maximum(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


def _largest(builder: Any, value: Any) -> Any:
    for shift in (4, 2, 1):
        partners = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [lane ^ shift for lane in range(WIDTH)])
        value = _maximum(builder, value, builder.shuffle_vector(value, value, partners))
    return builder.extract_element(value, ir.IntType(32)(0))


fill = _lanewise(lambda builder, value: value)[0]
absolute = _lanewise(_call(f"llvm.fabs.v{WIDTH}f64"))[0]
root = _lanewise(_call(f"llvm.sqrt.v{WIDTH}f64"))[0]
maximum = _lanewise(_maximum)[1]
largest = _lanewise(_largest, types.float64)[0]


def _define(instruction: str, *symbols: Callable[..., Any]) -> None:
    apply = _lanewise(lambda builder, one, other: getattr(builder, instruction)(one, other, flags=["contract"]))[1]
    for symbol in symbols:
        overload(symbol)(lambda one, other: (lambda one, other: apply(one, other)) if _LANES in (one, other) else None)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
