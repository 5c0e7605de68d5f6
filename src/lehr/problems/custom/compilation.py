"""The compiled form of a user's problem: its data as a named tuple, with its methods."""

import inspect
import itertools
from collections.abc import Callable
from types import FunctionType

from lehr.backends.numba.dispatch import (
    get_kernel_address,
    register_tuple_methods,
    specialize_kernel,
)
from lehr.backends.numba.user_code import (
    USER_OPTIONS,
    CompileError,
    UserCode,
    convert_to_compilable,
)
from lehr.core.budget import exclude_compilation
from lehr.core.references import list_attribute_names, list_self_attributes
from lehr.problems.custom.protocols import UserProblem

_class_numbers = itertools.count()


class CompiledProblem:
    """Compiles the methods in `names`, with all attributes of `self` that they reference."""

    def __init__(self, problem: object, names: set[str]) -> None:
        methods, fields = _collect_members(problem, names)
        self._code = UserCode(methods.values())
        static_names = frozenset(
            name for name in methods if not inspect.ismethod(getattr(problem, name))
        )
        key = (tuple(methods), static_names, tuple(fields))
        tuple_class = self._code.build(
            key, lambda: self._create_tuple_class(methods, static_names, tuple(fields))
        )
        self.instance: UserProblem = tuple_class(fields.values())

    def _create_tuple_class(
        self,
        methods: dict[str, FunctionType],
        static_names: frozenset[str],
        fields: tuple[str, ...],
    ) -> type:
        # `namedtuple` rejects field names that start with an underscore.
        tuple_class = type(f"Problem{next(_class_numbers)}", (tuple,), {"_fields": fields})
        compilable = {
            name: _wrap_static_method(self._code.compile_value(method))
            if name in static_names
            else self._code.copy_for_compilation(method)
            for name, method in methods.items()
        }
        register_tuple_methods(tuple_class, compilable, USER_OPTIONS)
        return tuple_class

    def bind_inlined(self, dispatcher: object, *arguments: object) -> Callable[..., None]:
        with exclude_compilation(), self._code.shorten_errors():
            return specialize_kernel(dispatcher, *arguments)

    def get_inlined_address(self, dispatcher: object, *arguments: object) -> int:
        with exclude_compilation(), self._code.shorten_errors():
            return get_kernel_address(dispatcher, *arguments)


def _wrap_static_method(function: Callable[..., object]) -> Callable[..., object]:
    return lambda self, *arguments: function(*arguments)


def _collect_members(
    problem: object, names: set[str]
) -> tuple[dict[str, FunctionType], dict[str, object]]:
    """Return the methods and the fields in `names`, and all that those methods reference."""
    methods: dict[str, FunctionType] = {}
    fields: dict[str, object] = {}
    pending, required = sorted(names), set(names)
    errors: dict[str, CompileError] = {}
    while pending:
        name = pending.pop()
        if name in methods or name in fields or not hasattr(problem, name):
            continue
        value = getattr(problem, name)
        function = getattr(value, "__func__", getattr(value, "py_func", value))
        if inspect.isfunction(function):
            methods[name] = function
            if inspect.ismethod(value):
                pending += list_attribute_names(function)
                required |= list_self_attributes(function)
        else:
            try:
                fields[name] = convert_to_compilable(f"self.{name}", value)
            except CompileError as error:
                errors[name] = error
    # The other names belong to other objects, as `random` does in `rng.random()`.
    if unusable := required & errors.keys():
        raise errors[min(unusable)]
    return methods, fields
