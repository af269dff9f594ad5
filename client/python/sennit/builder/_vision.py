"""Layers for the operators of `ai.sennit.vision`, whose images are (height, width, channels)."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from sennit._errors import InvalidArgumentError
from sennit._tensors import Array
from sennit.builder._graph import ANY_SIZE, ONNX_TYPES, Attribute, Value
from sennit.builder._layer import Layer, Step
from sennit.builder._stream import Stream, checked, errors_of
from sennit.builder._vision_outputs import outputs_of


@dataclass(frozen=True, eq=False)
class ImageInput(Step):
    """Starts the stream from uint8 images. A height or width of None is free."""

    name: str
    shape: tuple[int | None, int | None, int]

    def _emit(self, stream: Stream) -> None:
        if len(self.shape) != 3:
            raise InvalidArgumentError(f"expected (height, width, channels), got {self.shape}")
        size = [ANY_SIZE if each is None else checked("an extent", each) for each in self.shape[:2]]
        stream.add_input(self.name, (*size, checked("channels", self.shape[2])), "uint8")


@dataclass(frozen=True, eq=False)
class EncodedImageInput(Step):
    """Starts the stream from a JPEG or PNG file for each row, which "DecodeImage" takes."""

    name: str

    def _emit(self, stream: Stream) -> None:
        stream.add_input(self.name, (), "bytes")


class Vision(Step):
    """An operator, whose inputs are the current tensors and then `operands`.

    An operand is an array, a branch that starts from the current tensors, or None to omit it. All
    the operator's outputs become current, for another `Vision`, an `Outputs` or a `Select`.
    """

    def __init__(
        self, operator: str, /, *operands: Array | Layer | None, **attributes: Attribute
    ) -> None:
        self._operator, self._operands, self._attributes = operator, operands, attributes

    def _kind(self) -> str:
        return self._operator

    def _emit(self, stream: Stream) -> None:
        start, target = stream.all_parts, stream.target
        inputs: list[Value | None] = [*start]
        for operand in self._operands:
            if isinstance(operand, Layer):
                stream.parts = start
                operand._append_to(stream)
                inputs += stream.parts
                stream.target = target
            elif operand is None:
                inputs.append(None)
            else:
                inputs.append(stream.constant(f"input{len(inputs)}", _typed_array(operand)))
        attributes = {name: _plain(name, value) for name, value in self._attributes.items()}
        outputs = outputs_of(self._operator, inputs, attributes)
        if self._operator == "GaussianPyramid":
            # In ONNX, the number of outputs says that.
            del attributes["levels"]
        stream.add_vision_node(self._operator, inputs, outputs, attributes)


def _typed_array(operand: object) -> Array:
    if not isinstance(operand, np.ndarray) or operand.dtype.name not in ONNX_TYPES:
        raise InvalidArgumentError(
            f"expected a NumPy array of the operator's type, or a layer, got {type(operand)}"
        )
    return operand


def _plain(name: str, value: object) -> Attribute:
    """Without NumPy's types."""
    if isinstance(value, str):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value)
    with errors_of(f"attribute {name!r}"):
        array = np.asarray(value)
        if array.ndim != 1 or array.dtype.kind not in "iuf":
            raise InvalidArgumentError(f"expected text, a number or a list of them, got {value!r}")
    numbers: list[int] | list[float] = array.tolist()
    return numbers


@dataclass(frozen=True, eq=False)
class Select(Step):
    """Goes on with one of several current tensors."""

    index: int

    def _emit(self, stream: Stream) -> None:
        parts = stream.all_parts
        stream.parts = [parts[checked("an index", self.index, 0, len(parts) - 1)]]


@dataclass(frozen=True, eq=False)
class Outputs(Step):
    """Makes each of the current tensors a model output. The stream may go on."""

    names: Sequence[str]

    def _emit(self, stream: Stream) -> None:
        parts = stream.all_parts
        if isinstance(self.names, str) or len(self.names) != len(parts):
            raise InvalidArgumentError(
                f"expected a name for each of {len(parts)} tensors, got {self.names!r}"
            )
        for name, value in zip(self.names, parts, strict=True):
            stream.add_output(name, value)
