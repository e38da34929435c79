"""Every private name of Numba's that fastimb uses. `pyproject.toml` bounds its version."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from llvmlite.binding import get_host_cpu_name
from numba.core import cgutils, serialize
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary, get_host_cpu_features
from numba.core.compiler import CompileResult, Flags, compile_extra
from numba.core.imputils import lower_getattr_generic
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.misc.appdirs import user_cache_dir

__all__ = [
    "AttributeTemplate",
    "cgutils",
    "infer_getattr",
    "lower_getattr_generic",
    "user_cache_dir",
]

# Passing a tuple of arrays to a helper then costs no atomic operation.
NO_REFERENCE_COUNTS = {"_nrt": False}
ARM_WITH_SDOT = ("apple-m", "neoverse", "grace", "ampere", "cortex-x", "cortex-a76")


@cache
def target_features() -> frozenset[str]:
    """Instruction sets that Numba compiles for, which may be fewer than this processor's."""
    listed = numba.config.CPU_FEATURES
    if listed is None:
        listed = get_host_cpu_features()
    features = {name[1:] for name in listed.split(",") if name.startswith("+")}
    if (numba.config.CPU_NAME or get_host_cpu_name()).startswith(ARM_WITH_SDOT):
        features.add("dotprod")  # which LLVM knows from the name, and does not list
    return frozenset(features)


def use_cache(
    dispatcher: Any, load: Callable[[str], bytes], save: Callable[[str, bytes], None]
) -> None:
    """Keep compiled code by its signature. A cache never fails a job: any error is a miss."""

    class Cache(NullCache):
        def load_overload(self, signature: Any, context: Any) -> Any:
            with suppress(Exception):  # a damaged pickle can raise anything
                parts = pickle.loads(load(repr(signature)))
                context.refresh()
                return CompileResult._rebuild(context, *parts)
            return None

        def save_overload(self, signature: Any, compiled: Any) -> None:
            with suppress(Exception):
                assert not compiled.library.has_dynamic_globals
                save(repr(signature), serialize.dumps(compiled._reduce()))

    dispatcher._cache = Cache()


def _wraps_index(instruction: Any) -> bool:
    """Whether it is Numba's `index + size if index < 0 else index`."""
    if instruction.opname != "select" or getattr(instruction.lhs, "opname", "") != "add":
        return False
    test, added, index = instruction.operands
    return added.operands[0] is index is test.operands[0] and test.op == "slt"


class _UnfinishedLibrary(JITCodeLibrary):
    """Code that is only ever linked into other code, which is optimised and assembled whole.

    A negative index does not count from the end in it. Testing for one would slow every loop.
    """

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            for argument in function.args:
                # Only a reference to a named tuple points at a struct, and nothing writes to that.
                if isinstance(getattr(argument.type, "pointee", None), ir.LiteralStructType):
                    argument.add_attribute("noalias")
            for block in function.blocks:
                for instruction in filter(_wraps_index, block.instructions):
                    instruction.replace_usage(instruction.cond, cgutils.false_bit)
        super().add_ir_module(module)

    def _optimize_functions(self, _module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def compile_for_linking(
    function: Callable[..., Any], kinds: tuple[Any, ...], options: dict[str, Any]
) -> tuple[Any, Callable[..., Any]]:
    """The type of the result, and `call(context, builder, values)`. No machine code is made."""
    flags = Flags()
    target = cpu_target.target_context
    cpu_target.options.parse_as_flags(flags, options | {"nopython": True})
    flags.no_compile = flags.no_cpython_wrapper = True
    library = _UnfinishedLibrary(target.codegen(), function.__qualname__)
    made = compile_extra(target.typing_context, target, function, kinds, None, flags, {}, library)

    def call(context: Any, builder: Any, values: list[Any]) -> Any:
        context.add_linking_libs([library])
        return context.call_internal(builder, made.fndesc, made.signature, values)

    return made.signature.return_type, call
