"""ONNX has no such operator, so the layer gathers patches and makes a stack of matrix products."""

from dataclasses import KW_ONLY, dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sennit.builder._graph import Shape, Value
from sennit.builder._layer import Step
from sennit.builder._stream import Stream, checked
from sennit.builder._weights import Weights, add_parameter, spread_of_weights
from sennit.builder._window import Padding, Size, Window


@dataclass(frozen=True, eq=False)
class LocallyConnected(Step):
    """A convolution with weights of its own at each position of the output.

    Weights are (output height, output width, channels, input channels, height, width), and the
    bias is (channels, output height, output width).
    """

    channels: int
    _: KW_ONLY
    kernel: Size = 1
    stride: Size = 1
    padding: Padding = 0
    weights: Weights = field(repr=False)
    bias: Weights | None = field(default=None, repr=False)

    def _emit(self, stream: Stream) -> None:
        channels = checked("channels", self.channels)
        window = Window(self.kernel, self.stride, self.padding)
        size = window.output_size(stream.image_shape()[1:])
        image = _padded(stream, window.pads)
        patch = (image.shape[0], *window.kernel)
        positions, depth = size[0] * size[1], patch[0] * patch[1] * patch[2]
        spread = spread_of_weights(depth)
        weights = add_parameter(
            stream, "weights", self.weights, (*size, channels, *patch), spread=spread
        )
        places = np.arange(np.prod(image.shape), dtype=np.int64).reshape(image.shape)
        windows = sliding_window_view(places, patch)[0, :: window.stride[0], :: window.stride[1]]
        indices = stream.constant("indices", windows.reshape(positions, depth))

        # Nothing reads the shapes of the values in between.
        def step(op_type: str, role: str, *inputs: Value, **attributes: int | Shape) -> Value:
            stream.add_node(op_type, inputs, (channels, *size), attributes, role)
            return stream.current

        def reshape(value: Value, role: str, *extents: int) -> Value:
            shape = stream.constant(f"{role}_shape", np.array(extents, np.int64))
            return step("Reshape", role, value, shape)

        stack = reshape(weights, "stack", positions, channels, depth)
        matrices = step("Transpose", "matrices", stack, perm=(0, 2, 1))
        patches = step("Gather", "patches", step("Flatten", "flatten", image), indices, axis=1)
        sums = step(
            "MatMul", "", step("Transpose", "by_position", patches, perm=(1, 0, 2)), matrices
        )
        by_channel = step("Transpose", "by_channel", sums, perm=(1, 2, 0))
        result = reshape(by_channel, "image", 0, channels, *size)
        if self.bias is not None:
            step("Add", "add_bias", result, add_parameter(stream, "bias", self.bias, result.shape))


def _padded(stream: Stream, pads: Shape) -> Value:
    top, left, bottom, right = pads
    if any(pads):
        channels, height, width = stream.current.shape
        amounts = stream.constant(
            "pads", np.array([0, 0, top, left, 0, 0, bottom, right], np.int64)
        )
        shape = (channels, top + height + bottom, left + width + right)
        stream.add_node("Pad", [stream.current, amounts], shape, role="pad")
    return stream.current
