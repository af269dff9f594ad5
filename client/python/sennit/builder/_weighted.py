"""Layers with weights, in the layouts of ONNX and PyTorch."""

import math
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from sennit._errors import InvalidArgumentError
from sennit.builder._graph import Shape, Value
from sennit.builder._layer import Step
from sennit.builder._stream import Stream, checked
from sennit.builder._weights import Weights, add_parameter, spread_of_weights
from sennit.builder._window import Padding, Size, Window


@dataclass(frozen=True, eq=False, kw_only=True)
class _Product(Step):
    weights: Weights = field(repr=False)
    bias: Weights | None = field(default=None, repr=False)

    def _inputs(self, stream: Stream, shape: Shape, channels: int) -> list[Value]:
        spread = spread_of_weights(math.prod(shape) // channels)
        weights = add_parameter(stream, "weights", self.weights, shape, spread=spread)
        if self.bias is None:
            return [stream.current, weights]
        return [stream.current, weights, add_parameter(stream, "bias", self.bias, (channels,))]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Filter(_Product):
    kernel: Size = 1
    stride: Size = 1
    padding: Padding = 0
    dilation: Size = 1

    def _convolve(self, stream: Stream, channels: int, groups: int, transposed: bool) -> None:
        image = stream.image_shape()
        channels, groups = checked("channels", channels), checked("groups", groups)
        if image[0] % groups or channels % groups:
            raise InvalidArgumentError(
                f"{groups} groups do not divide {image[0]} input and {channels} output channels"
            )
        window = Window(self.kernel, self.stride, self.padding, self.dilation)
        first, second = (image[0], channels) if transposed else (channels, image[0])
        stream.add_node(
            "ConvTranspose" if transposed else "Conv",
            self._inputs(stream, (first, second // groups, *window.kernel), channels),
            (channels, *window.output_size(image[1:], transposed)),
            window.attributes() | {"dilations": window.dilation, "group": groups},
        )


@dataclass(frozen=True, eq=False)
class Convolution(_Filter):
    """Weights are (channels, input channels / groups, height, width)."""

    channels: int
    _: KW_ONLY
    groups: int = 1

    def _emit(self, stream: Stream) -> None:
        self._convolve(stream, self.channels, self.groups, transposed=False)


@dataclass(frozen=True, eq=False)
class Deconvolution(_Filter):
    """A transposed convolution. Weights are (input channels, channels / groups, height, width)."""

    channels: int
    _: KW_ONLY
    groups: int = 1

    def _emit(self, stream: Stream) -> None:
        self._convolve(stream, self.channels, self.groups, transposed=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class Depthwise(_Filter):
    """Weights are (input channels * multiplier, 1, height, width)."""

    multiplier: int = 1

    def _emit(self, stream: Stream) -> None:
        groups = stream.image_shape()[0]
        channels = groups * checked("a multiplier", self.multiplier)
        self._convolve(stream, channels, groups, transposed=False)


@dataclass(frozen=True, eq=False)
class FullyConnected(_Product):
    """Flattens its input. Weights are (channels, input elements)."""

    channels: int

    def _emit(self, stream: Stream) -> None:
        channels = checked("channels", self.channels)
        elements = math.prod(stream.current.shape)
        if len(stream.current.shape) != 1:
            stream.add_node("Flatten", [stream.current], (elements,), role="flatten")
        inputs = self._inputs(stream, (channels, elements), channels)
        stream.add_node("Gemm", inputs, (channels,), {"transB": 1})


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class BatchNormalisation(Step):
    """Each parameter has a value for each channel. `scale` and `bias` default to 1 and 0."""

    mean: Weights
    variance: Weights
    scale: Weights | None = None
    bias: Weights | None = None
    epsilon: float = 1e-5

    def _emit(self, stream: Stream) -> None:
        value = stream.current
        shape = value.shape[:1]
        if not shape:
            raise InvalidArgumentError("expected a channel axis after the batch axis, got none")
        scale = np.ones(shape) if self.scale is None else self.scale
        bias = np.zeros(shape) if self.bias is None else self.bias
        inputs = [
            value,
            add_parameter(stream, "scale", scale, shape, centre=1),
            add_parameter(stream, "bias", bias, shape),
            add_parameter(stream, "mean", self.mean, shape),
            add_parameter(stream, "variance", self.variance, shape, centre=1),
        ]
        stream.add_node("BatchNormalization", inputs, value.shape, {"epsilon": float(self.epsilon)})
