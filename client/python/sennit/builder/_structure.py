"""Layers that give a network its ends, its shapes and its branches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sennit._errors import InvalidArgumentError
from sennit.builder._graph import Shape, Value
from sennit.builder._layer import Layer, Step, checked_layer
from sennit.builder._stream import Stream, checked


@dataclass(frozen=True, eq=False)
class Input(Step):
    """Starts the stream, or a branch, from a model input. A free batch axis goes before `shape`."""

    name: str
    shape: Sequence[int]

    def _emit(self, stream: Stream) -> None:
        stream.add_input(self.name, tuple(checked("an extent", each) for each in self.shape))


@dataclass(frozen=True, eq=False)
class Output(Step):
    """Makes the current tensor a model output. The stream may go on."""

    name: str

    def _emit(self, stream: Stream) -> None:
        stream.add_output(self.name, stream.only_part)


@dataclass(frozen=True, eq=False)
class Reshape(Step):
    """Keeps the batch axis, which `shape` leaves out. One extent may be -1, for what is left."""

    shape: Sequence[int]

    def _emit(self, stream: Stream) -> None:
        value = stream.current
        shape = [checked("an extent", each, low=-1) for each in self.shape]
        if shape.count(-1) == 1 and 0 not in shape:
            shape[shape.index(-1)] = math.prod(value.shape) // -math.prod(shape)
        if -1 in shape or math.prod(shape) != math.prod(value.shape):
            raise InvalidArgumentError(
                f"cannot reshape rows of {value.shape} to {tuple(self.shape)}"
            )
        # 0 copies the batch axis.
        extents = stream.constant("shape", np.array([0, *shape], np.int64))
        stream.add_node("Reshape", [value, extents], tuple(shape))


def _row_axis(axis: int, shape: Shape) -> int:
    """From a number that counts the batch axis to an index into `shape`."""
    rank = len(shape) + 1
    index = checked("an axis", axis, -rank, rank - 1) % rank - 1
    if index < 0:
        raise InvalidArgumentError("expected an axis after the batch axis")
    return index


def _with_extent(shape: Shape, index: int, extent: int) -> Shape:
    return (*shape[:index], extent, *shape[index + 1 :])


@dataclass(frozen=True, eq=False)
class Split(Step):
    """Cuts the tensor into parts. A `Concat` or `Add` must follow, with a branch for each."""

    sizes: Sequence[int]
    axis: int = 1

    def _emit(self, stream: Stream) -> None:
        value = stream.current
        index = _row_axis(self.axis, value.shape)
        sizes = [checked("a size", each) for each in self.sizes]
        if len(sizes) < 2 or sum(sizes) != value.shape[index]:
            raise InvalidArgumentError(
                f"expected at least 2 sizes that add up to {value.shape[index]}, got {sizes}"
            )
        inputs = [value, stream.constant("sizes", np.array(sizes, np.int64))]
        shapes = [_with_extent(value.shape, index, size) for size in sizes]
        stream.add_node("Split", inputs, shapes, {"axis": index + 1})


def _run_branches(stream: Stream, branches: Sequence[Layer]) -> list[Value]:
    if len(branches) < 2:
        raise InvalidArgumentError(f"expected at least 2 branches, got {len(branches)}")
    parts, target = stream.parts, stream.target
    is_split = len(parts) > 1
    if is_split and len(parts) != len(branches):
        raise InvalidArgumentError(
            f"expected a branch for each of {len(parts)} parts, got {len(branches)}"
        )
    results = []
    for index, branch in enumerate(branches):
        stream.parts = [parts[index]] if is_split else parts
        checked_layer(branch)._append_to(stream)
        results.append(stream.current)
        stream.target = target
    return results


def _mismatch(results: Sequence[Value]) -> InvalidArgumentError:
    shapes = ", ".join(str(result.shape) for result in results)
    return InvalidArgumentError(f"cannot merge rows of the shapes {shapes}")


@dataclass(frozen=True, eq=False)
class Concat(Step):
    """Joins the results of branches, each run on the current tensor or on its part of a `Split`."""

    branches: Sequence[Layer]
    axis: int = 1

    def _emit(self, stream: Stream) -> None:
        results = _run_branches(stream, self.branches)
        first = results[0].shape
        index = _row_axis(self.axis, first)
        if len({(len(each.shape), _with_extent(each.shape, index, 0)) for each in results}) > 1:
            raise _mismatch(results)
        joined = _with_extent(first, index, sum(each.shape[index] for each in results))
        stream.add_node("Concat", results, joined, {"axis": index + 1})


@dataclass(frozen=True, eq=False)
class Add(Step):
    """Adds the results of branches, which run as those of `Concat` do. Extents of 1 broadcast."""

    branches: Sequence[Layer]

    def _emit(self, stream: Stream) -> None:
        results = _run_branches(stream, self.branches)
        stream.parts = results[:1]
        for count, term in enumerate(results[1:], 1):
            total = stream.current
            if len(total.shape) != len(term.shape) or any(
                a != b and 1 not in (a, b) for a, b in zip(total.shape, term.shape, strict=True)
            ):
                raise _mismatch(results)
            role = "" if count == len(results) - 1 else str(count)
            shape = np.broadcast_shapes(total.shape, term.shape)
            stream.add_node("Add", [total, term], shape, role=role)
