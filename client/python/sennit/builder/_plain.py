"""Layers that keep their input's shape and have no weights."""

from dataclasses import dataclass

import numpy as np

from sennit.builder._graph import Attribute, Value
from sennit.builder._layer import Step
from sennit.builder._stream import Stream, checked


def _apply(stream: Stream, op_type: str, *constants: Value, **attributes: Attribute) -> None:
    stream.add_node(op_type, [stream.current, *constants], stream.current.shape, attributes)


class Relu(Step):
    def _emit(self, stream: Stream) -> None:
        _apply(stream, "Relu")


class Sigmoid(Step):
    def _emit(self, stream: Stream) -> None:
        _apply(stream, "Sigmoid")


class Tanh(Step):
    def _emit(self, stream: Stream) -> None:
        _apply(stream, "Tanh")


@dataclass(frozen=True, eq=False)
class LeakyRelu(Step):
    slope: float

    def _emit(self, stream: Stream) -> None:
        _apply(stream, "LeakyRelu", alpha=float(self.slope))


@dataclass(frozen=True, eq=False)
class Clip(Step):
    """`Clip(0, 6)` is ReLU6."""

    min: float
    max: float

    def _emit(self, stream: Stream) -> None:
        low = stream.constant("min", np.array(float(self.min), np.float32))
        high = stream.constant("max", np.array(float(self.max), np.float32))
        _apply(stream, "Clip", low, high)


@dataclass(frozen=True, eq=False)
class Softmax(Step):
    axis: int = 1

    def _emit(self, stream: Stream) -> None:
        last = len(stream.current.shape)
        _apply(stream, "Softmax", axis=checked("an axis", self.axis, -1 - last, last))


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalResponseNormalisation(Step):
    """x / (bias + alpha / size * (sum of squares over `size` neighbouring channels)) ^ beta."""

    size: int = 5
    alpha: float = 1e-4
    beta: float = 0.75
    bias: float = 1

    def _emit(self, stream: Stream) -> None:
        stream.image_shape()
        _apply(
            stream,
            "LRN",
            size=checked("a size", self.size),
            alpha=float(self.alpha),
            beta=float(self.beta),
            bias=float(self.bias),
        )
