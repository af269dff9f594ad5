"""Layers as values, and the network that is a run of them."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sennit._errors import InvalidArgumentError
from sennit.builder._stream import Stream


class Layer(ABC):
    """A step of a network, or a run of steps: `a << b` is a layer too. It may be reused."""

    def named(self, name: str) -> "Layer":
        """The name of a run of layers goes before each of theirs: "block1/Convolution_2"."""
        steps = self._steps()
        if len(steps) == 1 and isinstance(steps[0], Step):
            return _Named(steps[0], name)
        return _Scope(self, name)

    def __lshift__(self, other: "Layer") -> "Layer":
        return _Run(self._steps() + checked_layer(other)._steps())

    def _steps(self) -> tuple["Layer", ...]:
        return (self,)

    @abstractmethod
    def _append_to(self, stream: Stream) -> None: ...


def checked_layer(layer: Layer) -> Layer:
    if not isinstance(layer, Layer):
        raise TypeError(f"expected a layer, such as Relu(), got {layer!r}")
    return layer


class Step(Layer):
    """A single layer."""

    def _append_to(self, stream: Stream, name: str = "") -> None:
        with stream.layer(self._kind(), name):
            self._emit(stream)

    def _kind(self) -> str:
        return type(self).__name__

    @abstractmethod
    def _emit(self, stream: Stream) -> None: ...


@dataclass(frozen=True, eq=False)
class _Named(Layer):
    step: Step
    name: str

    def named(self, name: str) -> Layer:
        return self.step.named(name)

    def _append_to(self, stream: Stream) -> None:
        self.step._append_to(stream, self.name)


@dataclass(frozen=True, eq=False)
class _Scope(Layer):
    run: Layer
    name: str

    def _append_to(self, stream: Stream) -> None:
        enclosing = stream.scope
        stream.scope += f"{self.name}/"
        self.run._append_to(stream)
        stream.scope = enclosing


@dataclass(frozen=True, eq=False)
class _Run(Layer):
    steps: tuple[Layer, ...]

    def _steps(self) -> tuple[Layer, ...]:
        return self.steps

    def _append_to(self, stream: Stream) -> None:
        for step in self.steps:
            step._append_to(stream)


class Identity(_Run):
    """The branch that does nothing, as in `Add([block, Identity()])`."""

    def __init__(self) -> None:
        super().__init__(())


@dataclass(frozen=True, eq=False)
class Target(Layer):
    """Says where the layers after it should run, up to the next hint or the end of its branch."""

    device: Literal["any", "cpu", "opencl"]

    def _append_to(self, stream: Stream) -> None:
        if self.device not in ("any", "cpu", "opencl"):
            raise InvalidArgumentError(f"a target is 'any', 'cpu' or 'opencl', got {self.device!r}")
        stream.target = self.device


class Network:
    """`net << layer` adds to `net`. Files are read and shapes checked only when it is built."""

    def __init__(self) -> None:
        self._layers: Layer = Identity()

    def __lshift__(self, layer: Layer) -> "Network":
        self._layers <<= layer
        return self

    def to_onnx(self) -> bytes:
        stream = Stream()
        self._layers._append_to(stream)
        if not set(stream.all_parts) <= set(stream.graph.outputs.values()):
            stream.add_output("output", stream.only_part)
        return stream.graph.to_onnx()

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.to_onnx())
