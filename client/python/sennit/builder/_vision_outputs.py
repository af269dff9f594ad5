"""The shapes and types that each vision operator gives, which the layers after it need.

The server has the full rules, and checks the model against them when it loads.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from sennit._errors import InvalidArgumentError
from sennit.builder._graph import ANY_SIZE, Attribute, Shape, Value
from sennit.builder._stream import checked

Outputs: TypeAlias = list[tuple[Shape, str]]


@dataclass(frozen=True)
class _Call:
    inputs: Sequence[Value | None]
    attributes: Mapping[str, Attribute]

    def shape(self, index: int = 0) -> Shape:
        value = self.inputs[index] if index < len(self.inputs) else None
        if value is None:
            raise InvalidArgumentError(f"input {index} is missing")
        return value.shape

    @property
    def image(self) -> Shape:
        if len(self.shape()) != 3:
            raise InvalidArgumentError(f"expected (height, width, channels), got {self.shape()}")
        return self.shape()

    def number(self, name: str, default: int | None = None) -> int:
        if name not in self.attributes and default is not None:
            return default
        return checked(repr(name), self.attributes.get(name))

    def size(self, default: Sequence[int | None] = (None, None)) -> Shape:
        return self.number("height", default[0]), self.number("width", default[1])

    def dtype(self) -> str:
        name = self.attributes.get("type", "uint8")
        if name not in ("uint8", "uint16", "int16", "fp32"):
            raise InvalidArgumentError(f"there is no 'type' {name!r}")
        return "float32" if name == "fp32" else str(name)


def _resized(size: Sequence[int], rule: Callable[[int], int]) -> Shape:
    return tuple(ANY_SIZE if extent == ANY_SIZE else rule(extent) for extent in size)


def _convert_colour(call: _Call) -> Outputs:
    size, target = call.image[:2], call.attributes.get("target")
    if call.attributes.get("source") in ("nv12", "i420"):
        size = _resized(size[:1], lambda rows: rows * 2 // 3) + size[1:]
    if target in ("nv12", "i420"):
        size = _resized(size[:1], lambda rows: rows * 3 // 2) + size[1:]
    return [((*size, 3 if target in ("rgb", "bgr") else 1), "uint8")]


def _pyramid(call: _Call) -> Outputs:
    outputs, size = [], call.image[:2]
    for _ in range(checked("'levels'", call.number("levels"), high=15)):
        size = _resized(size, lambda extent: (extent + 1) // 2)
        outputs.append(((*size, call.image[2]), "uint8"))
    return outputs


def _hog_descriptor(call: _Call) -> Outputs:
    cell = call.number("cell_size", 8)
    block, step = call.number("block_size", 2 * cell), call.number("block_stride", cell)
    window = call.number("window_height", 128), call.number("window_width", 64)
    stride = call.number("window_stride", cell)
    rows = _resized(call.image[:1], lambda extent: (extent - window[0]) // stride + 1)
    columns = _resized(call.image[1:2], lambda extent: (extent - window[1]) // stride + 1)
    blocks = ((window[0] - block) // step + 1) * ((window[1] - block) // step + 1)
    return [((*rows, *columns, blocks * (block // cell) ** 2 * call.number("bins", 9)), "float32")]


def _ranked(count: int, item: int, dtype: str) -> Outputs:
    return [((count, item), dtype), ((count,), "float32"), ((), "int32")]


def _bytes(*shape: int) -> Outputs:
    return [(shape, "uint8")]


_RULES: dict[str, Callable[[_Call], Outputs]] = {
    "DecodeImage": lambda c: _bytes(*c.size((ANY_SIZE, ANY_SIZE)), 3),
    "ConvertColour": _convert_colour,
    "ExtractChannel Canny": lambda c: _bytes(*c.image[:2], 1),
    "CombineChannels": lambda c: _bytes(*c.image[:2], len(c.inputs)),
    "ConvertDepth Convolve ConvolveSeparable": lambda c: [(c.image, c.dtype())],
    "Normalise": lambda c: [((c.image[2], *c.image[:2]), "float32")],
    "Scale Crop Letterbox": lambda c: _bytes(*c.size(), c.image[2]),
    "Remap": lambda c: _bytes(*c.shape(1)[-3:-1], c.image[2]),
    "WarpAffine WarpPerspective": lambda c: _bytes(*c.size(c.image), c.image[2]),
    "GaussianPyramid": _pyramid,
    "AbsDiff Add Subtract Multiply And Or Xor Not Lookup Equalise": lambda c: _bytes(*c.image),
    "Box Gaussian Median Dilate Erode NonLinearFilter": lambda c: _bytes(*c.image),
    "Threshold": lambda c: _bytes(
        *c.image[:2], 1 if c.attributes.get("mode") == "range" else c.image[2]
    ),
    "Magnitude Phase": lambda c: [(c.image, "float32")],
    "Derivative Sobel Scharr": lambda c: (
        2 * [(c.image, "int32" if c.number("size", 3) == 7 else "int16")]
    ),
    "Histogram": lambda c: [((c.image[2], c.number("bins", 256)), "int32")],
    "Integral": lambda c: [((*_resized(c.image[:2], lambda n: n + 1), c.image[2]), "uint32")],
    "MeanDeviation": lambda c: 2 * [(c.image[2:], "float32")],
    "MinMax": lambda c: 2 * _bytes(c.image[2]) + 2 * [((c.image[2], 2), "int32")],
    "FastCorners HarrisCorners": lambda c: _ranked(c.number("max_corners", 1000), 2, "float32"),
    "HogDescriptor": _hog_descriptor,
    "HogDetect": lambda c: _ranked(c.number("max_detections", 100), 4, "int32"),
    "OpticalFlow": lambda c: [(c.shape(2), "float32"), (c.shape(2)[:1], "uint8")],
}
_RULE_OF = {name: rule for names, rule in _RULES.items() for name in names.split()}


def outputs_of(
    operator: str, inputs: Sequence[Value | None], attributes: Mapping[str, Attribute]
) -> Outputs:
    if operator not in _RULE_OF:
        raise InvalidArgumentError(f"there is no vision operator {operator!r}")
    return _RULE_OF[operator](_Call(inputs, attributes))
