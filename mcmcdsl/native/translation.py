"""Numba's part in precompiling: annotated Python functions to LLVM IR. Imported only on a cache miss.

Numba would optimise and JIT-compile each function, and then again inside each caller. Here it only types
and lowers them, so that LLVM runs once over the whole.
"""

import operator
from collections.abc import Sequence
from functools import cache
from types import FunctionType
from typing import Any, get_args, get_origin

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, compiler, cpu_options, registry
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import templates
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from mcmcdsl.native.layout import FloatPointer, IntPointer, Word, WordPointer, call

_TYPES = {
    float: types.float64,
    int: types.int64,
    bool: types.boolean,
    None: types.none,
    Word: types.uint64,
    FloatPointer: types.CPointer(types.float64),
    IntPointer: types.CPointer(types.int64),
    WordPointer: types.CPointer(types.uint64),
}


def translate(functions: Sequence[FunctionType], entry: str) -> str:
    """IR that exports the last function as the C function `entry`. Callees come before their callers."""
    with global_compiler_lock:
        lowered = [_lower(function) for function in functions]
        whole = llvm.parse_assembly(_c_wrapper(lowered[-1], entry))
        for each in lowered:
            whole.link_in(each.library.module, preserve=True)
        for symbol in (*whole.functions, *whole.global_variables):
            if not symbol.is_declaration and symbol.name != entry and not symbol.name.startswith("llvm."):
                symbol.linkage = "common" if symbol.linkage.name == "common" else "internal"
        return str(whole)


class _UnoptimisedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    @property
    def module(self) -> Any:
        self.finalize()
        return self._final_module

    def _skip(self, *_: Any) -> None:
        pass

    _optimize_functions = _optimize_final_module = _finalize_final_module = _skip


@cache
def _lower(function: FunctionType) -> Any:
    signature = _signature(function)
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.error_model = "numpy"
    if "unordered_sums" in vars(function):
        flags.fastmath = cpu_options.FastMathOptions({"reassoc", "contract"})
    typing, target = registry.cpu_target.typing_context, registry.cpu_target.target_context
    library = _UnoptimisedLibrary(target.codegen(), function.__name__)
    lowered = compiler.compile_extra(
        typing, target, function, signature.args, signature.return_type, flags, {}, library
    )
    _declare(function, lambda context, builder, _, arguments: _call(context, builder, lowered, arguments))
    return lowered


def _call(context: Any, builder: Any, lowered: Any, arguments: Sequence[Any]) -> Any:
    return context.call_internal_no_propagate(builder, lowered.fndesc, lowered.signature, arguments)[1]


def _c_wrapper(lowered: Any, name: str) -> str:
    context, signature = lowered.target_context, lowered.signature
    module = context.create_module(name)
    arguments = [context.get_value_type(kind) for kind in signature.args]
    wrapper = ir.Function(
        module, ir.FunctionType(context.get_value_type(signature.return_type), arguments), name
    )
    builder = ir.IRBuilder(wrapper.append_basic_block())
    builder.ret(_call(context, builder, lowered, wrapper.args))
    return str(module)


def _declare(function: Any, emit: Any) -> None:
    """Tells Numba the type of a call to the function, and how to emit one."""
    signature = _signature(function)
    template = type(function.__name__, (templates.ConcreteTemplate,), {"key": function, "cases": [signature]})
    templates.infer_global(function, types.Function(template))
    lower_builtin(function, *signature.args)(emit)


def _signature(function: Any) -> Any:
    kinds = {name: _numba_type(kind) for name, kind in function.__annotations__.items()}
    return kinds.pop("return")(*kinds.values())


def _numba_type(kind: Any) -> Any:
    if get_origin(kind) is tuple:
        return types.Tuple([_numba_type(item) for item in get_args(kind)])
    return _TYPES[kind] if kind in _TYPES else _StructType(kind)


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, struct: type) -> None:
        self.fields = struct.__annotations__
        super().__init__(f"{struct.__module__}.{struct.__qualname__}")


@templates.infer_getattr
class _StructFields(templates.AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        return _numba_type(struct.fields[name]) if name in struct.fields else None


class _Offset(templates.AbstractTemplate):  # type: ignore[misc]
    key = operator.getitem

    def generic(self, arguments: Any, _: Any) -> Any:
        pointer, index = arguments
        is_offset = isinstance(pointer, types.CPointer) and isinstance(index, types.SliceType)
        return pointer(pointer, types.slice2_type) if is_offset else None


def _field(context: Any, builder: Any, struct: _StructType, pointer: Any, name: str) -> tuple[Any, Any]:
    kind = _numba_type(struct.fields[name])
    offset = 8 * list(struct.fields).index(name)
    field = builder.gep(pointer, [cgutils.intp_t(offset)], inbounds=True)
    return kind, builder.bitcast(field, context.get_data_type(kind).as_pointer())


def _emit_read(context: Any, builder: Any, struct: _StructType, pointer: Any, name: str) -> Any:
    return context.unpack_value(builder, *_field(context, builder, struct, pointer, name))


def _emit_write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, field = _field(context, builder, signature.args[0], arguments[0], name)
    context.pack_value(builder, kind, context.cast(builder, arguments[1], signature.args[1], kind), field)


def _emit_offset(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [context.make_helper(builder, signature.args[1], arguments[1]).start])


def _emit_routine_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    function, environment, *rest = arguments
    passed = [builder.inttoptr(environment, cgutils.voidptr_t), *rest]
    kind = ir.FunctionType(ir.DoubleType(), [argument.type for argument in passed])
    return builder.call(builder.inttoptr(function, kind.as_pointer()), passed)


register_model(_StructType)(models.OpaqueModel)
lower_getattr_generic(_StructType)(_emit_read)
lower_setattr_generic(_StructType)(_emit_write)
templates.infer_global(operator.getitem, types.Function(_Offset))
lower_builtin(operator.getitem, types.CPointer, types.SliceType)(_emit_offset)
_declare(call, _emit_routine_call)
