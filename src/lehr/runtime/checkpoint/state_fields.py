"""The field types for states, solutions and random streams."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lehr.core.capabilities import HasSerializer, convert_to_data, validate_stored_state
from lehr.core.states import (
    ListBuffer,
    count_slots,
    create_state_buffer,
    get_state,
    list_arrays,
    map_arrays,
    store_state,
)
from lehr.core.stream import NativeStream, Stream
from lehr.runtime.checkpoint.codec import decode_data, encode_data
from lehr.runtime.checkpoint.fields import (
    Array,
    Context,
    FieldType,
    Integer,
    Json,
    ListOf,
    check_field,
)


class SolutionField:
    """A solution in the user's form, which must be valid as an `x0`."""

    def encode(self, value: object, context: Context) -> Json:
        return encode_data(convert_to_data(context.space, value), context)

    def decode(self, data: Json, template: object, context: Context) -> object:
        solution = _decode_user_form(data, context.example_solution, context)
        context.space.encode_solution(solution)
        return solution


@dataclass(frozen=True)
class StateBuffer:
    """The slots of states: a list of them if interpreted, and their stacked arrays if compiled.

    `formats` names the arrays, by `SearchSpace.state_format`. Those of other states are listed.
    """

    formats: Mapping[str, FieldType]
    is_resizable: bool = False

    def encode(self, value: Any, context: Context) -> Json:
        if isinstance(value, ListBuffer):
            return [encode_data(convert_to_data(context.space, state), context) for state in value]
        if state_format := self.formats.get(context.space.state_format):
            return state_format.encode(value, context)
        return ListOf(Array()).encode(list_arrays(value), context)

    def decode(self, data: Json, template: Any, context: Context) -> Any:
        is_interpreted = isinstance(template, ListBuffer)
        if is_interpreted:
            states = [_decode_user_form(item, template[0], context) for item in data]
        else:
            states = self._decode_stacks(data, template, context)
        states = [validate_stored_state(context.space, state) for state in states]
        slot_count = len(states) if self.is_resizable and states else count_slots(template)
        check_field(len(states) == slot_count, len(states), f"{slot_count} states")
        if is_interpreted:
            return ListBuffer(states, template.copier)
        example = get_state(template, 0)
        is_resized = slot_count != count_slots(template)
        buffer = create_state_buffer(example, slot_count, None) if is_resized else template
        expected = [array.shape for array in list_arrays(example)]
        for slot, state in enumerate(states):
            shapes = [array.shape for array in list_arrays(state)]
            check_field(shapes == expected, shapes, f"a state with the shapes {expected}")
            store_state(buffer, slot, state)
        return buffer

    def _decode_stacks(self, data: Json, template: Any, context: Context) -> list[object]:
        if state_format := self.formats.get(context.space.state_format):
            stacks = state_format.decode(data, template, context)
        else:
            arrays = iter(ListOf(Array(free_axes=1)).decode(data, list_arrays(template), context))
            stacks = map_arrays(lambda _: next(arrays), template)
        return [get_state(stacks, slot) for slot in range(count_slots(stacks))]


class StreamField:
    """The 64-bit counter of a chain's random stream."""

    def encode(self, value: Stream | NativeStream, context: Context) -> Json:
        return value.counter if isinstance(value, Stream) else int(value.counter[0])

    def decode(self, data: Json, template: Stream | NativeStream, context: Context) -> object:
        counter = Integer(0, 2**64 - 1).decode(data, None, context)
        if isinstance(template, Stream):
            return Stream(counter)
        template.counter[0] = counter
        return template


class GeneratorField:
    """The state of a NumPy generator, as its `bit_generator.state` gives and validates it."""

    def encode(self, value: np.random.Generator, context: Context) -> Json:
        return value.bit_generator.state

    def decode(self, data: Json, template: np.random.Generator, context: Context) -> object:
        template.bit_generator.state = data
        return template


def _decode_user_form(data: Json, example: object, context: Context) -> object:
    space = context.space
    value = decode_data(data, convert_to_data(space, example), context)
    return space.from_data(value) if isinstance(space, HasSerializer) else value
