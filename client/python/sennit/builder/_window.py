"""Windows that slide over an image, and the layers that pool them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

from sennit._errors import InvalidArgumentError
from sennit.builder._graph import Attribute, Shape
from sennit.builder._layer import Step
from sennit.builder._stream import Stream, checked

# `3`, or `(height, width)`.
Size: TypeAlias = int | tuple[int, int]
# A size for both sides of each axis, or `((top, left), (bottom, right))`.
Padding: TypeAlias = Size | tuple[tuple[int, int], tuple[int, int]]
Pool: TypeAlias = Literal["max", "average"]


def _pair(option: str, size: object, low: int = 1) -> Shape:
    pair = size if isinstance(size, Sequence) else (size, size)
    if len(pair) != 2:
        raise InvalidArgumentError(f"expected {option} as a number or two, got {size!r}")
    return tuple(checked(option, each, low) for each in pair)


class Window:
    def __init__(self, kernel: Size, stride: Size, padding: Padding, dilation: Size = 1) -> None:
        self.kernel = _pair("a kernel", kernel)
        self.stride = _pair("a stride", stride)
        self.dilation = _pair("a dilation", dilation)
        sides: Sequence[object] = (padding, padding)
        if isinstance(padding, Sequence) and len(padding) == 2 and isinstance(padding[0], Sequence):
            sides = padding
        self.pads = _pair("padding", sides[0], 0) + _pair("padding", sides[1], 0)

    def attributes(self) -> dict[str, Attribute]:
        return {"kernel_shape": self.kernel, "strides": self.stride, "pads": self.pads}

    def output_size(self, size: Shape, transposed: bool = False) -> Shape:
        result = []
        for axis, extent in enumerate(size):
            reach = (self.kernel[axis] - 1) * self.dilation[axis] + 1
            padding = self.pads[axis] + self.pads[axis + 2]
            if transposed:
                result.append((extent - 1) * self.stride[axis] + reach - padding)
            else:
                result.append((extent + padding - reach) // self.stride[axis] + 1)
        if min(result) < 1:
            raise InvalidArgumentError(
                f"a kernel of {self.kernel} with padding {self.pads} leaves nothing of {size}"
            )
        return tuple(result)


def _pool_operator(kind: Pool) -> str:
    if kind not in ("max", "average"):
        raise InvalidArgumentError(f"expected the kind 'max' or 'average', got {kind!r}")
    return f"{kind.title()}Pool"


@dataclass(frozen=True, eq=False)
class Pooling(Step):
    """An average leaves padding out. The stride is the kernel, unless it is given."""

    kind: Pool = "max"
    _: KW_ONLY
    kernel: Size = 2
    stride: Size | None = None
    padding: Padding = 0

    def _emit(self, stream: Stream) -> None:
        shape = stream.image_shape()
        stride = self.kernel if self.stride is None else self.stride
        window = Window(self.kernel, stride, self.padding)
        if any(pad >= extent for pad, extent in zip(window.pads, window.kernel * 2, strict=True)):
            raise InvalidArgumentError("expected padding that is smaller than the kernel")
        pooled = (shape[0], *window.output_size(shape[1:]))
        stream.add_node(_pool_operator(self.kind), [stream.current], pooled, window.attributes())


@dataclass(frozen=True, eq=False)
class GlobalPooling(Step):
    """Reduces each channel to 1x1."""

    kind: Pool

    def _emit(self, stream: Stream) -> None:
        pooled = (stream.image_shape()[0], 1, 1)
        stream.add_node(f"Global{_pool_operator(self.kind)}", [stream.current], pooled)
