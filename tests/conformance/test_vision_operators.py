"""Seeded comparisons with ONNX Runtime, for the image and signal operators.

Each function in `DRAWS` draws one node and its inputs.
"""

from dataclasses import dataclass, field

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from runner import RefusalError, assert_close, oracle


@dataclass
class Case:
    """One node. Its first input is fed, with free dimensions; the others are constants or None."""

    op_type: str
    opset: int
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1

    def model(self):
        names = ["" if array is None else f"x{i}" for i, array in enumerate(self.inputs)]
        results = [f"y{i}" for i in range(self.outputs)]
        x = self.inputs[0]
        x_type = helper.np_dtype_to_tensor_dtype(x.dtype)
        graph = helper.make_graph(
            [helper.make_node(self.op_type, names, results, **self.attributes)],
            "case",
            [helper.make_tensor_value_info("x0", x_type, [f"d{i}" for i in range(x.ndim)])],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [numpy_helper.from_array(a, n) for a, n in zip(self.inputs, names, strict=True) if n][
                1:
            ],
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def run(self, engine, backend="reference"):
        return engine(self.model(), {"x0": self.inputs[0]}, backend=backend)

    def expected(self):
        if self.op_type == "Col2Im":
            # ONNX Runtime dilates wrongly unless there are two axes.
            return ReferenceEvaluator(self.model()).run(None, {"x0": self.inputs[0]})
        return oracle(self.model()).run(None, {"x0": self.inputs[0]})

    def __str__(self):
        inputs = [
            a if a is None or (i and a.size < 9) else a.shape for i, a in enumerate(self.inputs)
        ]
        return f"{self.op_type}-{self.opset} {self.attributes} {inputs}"


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def ints(rng, least, most, count):
    return rng.integers(least, most + 1, count).tolist()


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def f32(numbers):
    return np.array(numbers, np.float32)


def i64(numbers):
    return np.array(numbers, np.int64)


AWKWARD_SCALES = [1 / 3, 0.4, 0.5, 0.6, 0.7, 0.9, 1, 1.05, 1.1, 1.3, 1.5, 5 / 3, 2, 2.3, 3]


def old_resize(rng):
    op_type, opset = pick(rng, ("Upsample", 7), ("Upsample", 9), ("Resize", 10))
    allowed = [scale for scale in AWKWARD_SCALES if scale >= 1 or op_type == "Resize"]
    scales = f32([1, 1, pick(rng, *allowed), pick(rng, *allowed)])
    x = normal(rng, 2, 2, *ints(rng, 3, 20, 2))
    attributes = {"mode": pick(rng, "nearest", "linear")}
    if opset == 7:
        return Case(op_type, opset, [x], attributes | {"scales": scales.tolist()})
    return Case(op_type, opset, [x, scales], attributes)


def resize(rng):
    opset = pick(rng, 11, 13, 18, 19)
    mode = pick(rng, "nearest", "linear", "cubic")
    axes = 2 if mode == "cubic" else pick(rng, 2, 2, 3)
    x = normal(rng, 2, 2, *ints(rng, 3, 20 if axes == 2 else 7, axes))
    transformations = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    transformations += {11: ["tf_half_pixel_for_nn"], 19: ["half_pixel_symmetric"]}.get(opset, [])
    transformation = pick(rng, *transformations)
    attributes = {"mode": mode, "coordinate_transformation_mode": transformation}
    if mode == "nearest":
        roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
        attributes["nearest_mode"] = pick(rng, *roundings)
        x = (x * 40).astype(pick(rng, np.float32, np.int32, np.int8))
    if mode == "cubic":
        attributes |= {"cubic_coeff_a": pick(rng, -0.5, -0.75), "exclude_outside": pick(rng, 0, 1)}
    if opset >= 18 and mode != "nearest" and transformation == "half_pixel":
        attributes["antialias"] = pick(rng, 0, 1)
    scales = [pick(rng, *AWKWARD_SCALES) for _ in range(axes)]
    sizes = ints(rng, 1, 20, axes)
    if opset >= 18 and pick(rng, False, True):
        attributes["axes"] = list(range(2, x.ndim))
    else:
        scales, sizes = [1, 1, *scales], [2, 2, *sizes]
    nothing = f32([]) if opset == 11 else None
    # From opset 19 ONNX aligns the corner of a fractional extent, and ONNX Runtime does not.
    if pick(rng, False, True) and (opset, transformation) != (19, "align_corners"):
        return Case("Resize", opset, [x, nothing, f32(scales)], attributes)
    if "axes" in attributes:
        attributes["keep_aspect_ratio_policy"] = pick(rng, "stretch", "not_smaller")
    return Case("Resize", opset, [x, nothing, nothing, i64(sizes)], attributes)


def crop_and_resize(rng):
    x = normal(rng, 1, 2, *ints(rng, 3, 8, 2))
    roi = f32([0, 0, *rng.uniform(-0.3, 0.5, 2), 1, 1, *rng.uniform(0.5, 1.3, 2)])
    # ONNX Runtime does not crop an axis whose extent stays the same.
    sizes = i64([1, 2, pick(rng, 1, 2, 9, 14), pick(rng, 1, 2, 9, 14)])
    attributes = {
        "mode": pick(rng, "nearest", "linear", "cubic"),
        "coordinate_transformation_mode": "tf_crop_and_resize",
        "extrapolation_value": 7.0,
    }
    return Case("Resize", pick(rng, 13, 19), [x, roi, None, sizes], attributes)


def window(rng, axes):
    kernel = ints(rng, 1, 3, axes)
    attributes = {"kernel_shape": kernel, "strides": ints(rng, 1, 3, axes)}
    auto_pad = pick(rng, "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    if auto_pad == "NOTSET":
        attributes["pads"] = [int(rng.integers(extent)) for extent in kernel * 2]
    else:
        attributes["auto_pad"] = auto_pad
    # ONNX Runtime refuses or ignores dilations when it pads to the same size.
    if not auto_pad.startswith("SAME"):
        attributes["dilations"] = ints(rng, 1, 2, axes)
    return attributes


def conv(rng):
    axes, group = pick(rng, 1, 2, 3), pick(rng, 1, 2, 3)
    attributes = window(rng, axes) | {"group": group}
    depth, filters = pick(rng, 1, 3), group * pick(rng, 1, 2, 7)
    x = normal(rng, 2, group * depth, *ints(rng, 5, 9, axes))
    weights = normal(rng, filters, depth, *attributes["kernel_shape"])
    return Case("Conv", pick(rng, 7, 11, 22), [x, weights, normal(rng, filters)], attributes)


def conv_transpose(rng):
    axes, group = pick(rng, 1, 2, 3), pick(rng, 1, 2)
    attributes = window(rng, axes) | {"group": group}
    kernel, strides = attributes["kernel_shape"], attributes["strides"]
    extents = ints(rng, 4, 6, axes)
    if pick(rng, False, True):
        attributes["output_padding"] = [int(rng.integers(stride)) for stride in strides]
    if pick(rng, False, True):
        spare = np.array(ints(rng, -2, 0, axes)) + [rng.integers(stride) for stride in strides]
        shape = ((np.array(extents) - 1) * strides + kernel + spare).tolist()
        attributes["output_shape"] = shape
    inputs = [normal(rng, 2, 2 * group, *extents), normal(rng, 2 * group, 3, *kernel)]
    return Case(
        "ConvTranspose", pick(rng, 7, 11, 22), [*inputs, normal(rng, 3 * group)], attributes
    )


def pool(rng):
    axes = pick(rng, 1, 2, 3)
    op_type = pick(rng, "MaxPool", "AveragePool", "LpPool")
    attributes = window(rng, axes) | {"ceil_mode": pick(rng, 0, 1)}
    if attributes.get("auto_pad", "").startswith("SAME"):
        # With a stride longer than the kernel, ONNX Runtime pads by a negative amount.
        attributes["strides"] = np.minimum(
            attributes["strides"], attributes["kernel_shape"]
        ).tolist()
    if "auto_pad" in attributes and pick(rng, False, True):
        attributes["pads"] = [extent - 1 for extent in attributes["kernel_shape"] * 2]
    attributes |= {
        "MaxPool": {"storage_order": pick(rng, 0, 1)},
        "AveragePool": {"count_include_pad": pick(rng, 0, 1)},
        "LpPool": {"p": pick(rng, 1, 2, 3)},
    }[op_type]
    x = normal(rng, 2, 3, *ints(rng, 5, 9, axes))
    outputs = pick(rng, 1, 2) if op_type == "MaxPool" else 1
    return Case(op_type, pick(rng, 19, 22), [x], attributes, outputs)


def max_unpool(rng):
    axes = pick(rng, 1, 2, 3)
    attributes = {"kernel_shape": ints(rng, 2, 3, axes), "strides": ints(rng, 2, 3, axes)}
    x = normal(rng, 2, 2, *ints(rng, 4, 9, axes))
    pooled = Case("MaxPool", 12, [x], attributes, 2).expected()
    return Case("MaxUnpool", 11, [*pooled, i64(x.shape)], attributes)


def col2im(rng):
    axes = pick(rng, 1, 2, 3)
    image, block = i64(ints(rng, 3, 5, axes)), i64(ints(rng, 1, 2, axes))
    strides, dilations, pads = (
        ints(rng, 1, 3, axes),
        ints(rng, 1, 2, axes),
        ints(rng, 0, 2, 2 * axes),
    )
    positions = (image + pads[:axes] + pads[axes:] - (block - 1) * dilations - 1) // strides + 1
    x = normal(rng, 2, 2 * block.prod(), positions.prod())
    attributes = {"strides": strides, "dilations": dilations, "pads": pads}
    return Case("Col2Im", 18, [x, image, block], attributes)


def deform_conv(rng):
    kernel, group, offset_group = ints(rng, 1, 3, 2), pick(rng, 1, 2), pick(rng, 1, 2, 4)
    attributes = {"group": group, "strides": ints(rng, 1, 2, 2), "pads": ints(rng, 0, 1, 4)}
    x, weights = normal(rng, 2, 4, 6, 7), normal(rng, 6, 4 // group, *kernel)
    extents = Case("Conv", 11, [x, weights], attributes).expected()[0].shape[2:]
    taps = offset_group * kernel[0] * kernel[1]
    mask = pick(rng, None, normal(rng, 2, taps, *extents))
    inputs = [x, weights, 2 * normal(rng, 2, 2 * taps, *extents), normal(rng, 6), mask]
    return Case("DeformConv", 19, inputs, attributes | {"offset_group": offset_group})


def non_max_suppression(rng):
    count = pick(rng, 1, 7, 60)
    # Coarse numbers give equal scores, empty boxes and overlaps exactly at the threshold.
    boxes = f32(rng.integers(0, 6, (2, count, 4)))
    scores = np.round(normal(rng, 2, 3, count), 1)
    limits = [i64([pick(rng, 0, 3, 2**62)]), f32([pick(rng, 0, 0.25, 0.5, 1)]), f32([0.1])]
    inputs = [boxes, scores, *limits[: pick(rng, 1, 2, 3, 3)]]
    return Case(
        "NonMaxSuppression", pick(rng, 10, 11), inputs, {"center_point_box": pick(rng, 0, 1)}
    )


def regions(rng):
    corners = rng.uniform(-4, 12, (5, 2))
    return f32(np.hstack([corners, corners + rng.uniform(0, 12, (5, 2))]))


def roi_align(rng):
    opset = pick(rng, 10, 16)
    attributes = {
        "mode": pick(rng, "avg", "max"),
        "output_height": pick(rng, 1, 3),
        "output_width": pick(rng, 2, 7),
        "sampling_ratio": pick(rng, 0, 1, 2),
        "spatial_scale": pick(rng, 1.0, 0.3),
    }
    if opset == 16:
        attributes["coordinate_transformation_mode"] = pick(rng, "half_pixel", "output_half_pixel")
    inputs = [normal(rng, 2, 3, 9, 11), regions(rng), i64(ints(rng, 0, 1, 5))]
    return Case("RoiAlign", opset, inputs, attributes)


def max_roi_pool(rng):
    boxes = f32(np.column_stack([ints(rng, 0, 1, 5), regions(rng)]))
    attributes = {"pooled_shape": ints(rng, 1, 7, 2), "spatial_scale": pick(rng, 1.0, 0.3)}
    return Case("MaxRoiPool", 13, [normal(rng, 2, 3, 9, 11), boxes], attributes)


def grid_sample(rng):
    opset, axes = pick(rng, (16, 2), (20, 2), (20, 3))
    mode = pick(rng, *["nearest", "linear", "cubic"][: 5 - axes])
    attributes = {
        "mode": f"bi{mode}" if opset == 16 and mode != "nearest" else mode,
        "padding_mode": pick(rng, "zeros", "border", "reflection"),
        "align_corners": pick(rng, 0, 1),
    }
    grid = 1.5 * normal(rng, 2, *ints(rng, 1, 5, axes), axes)
    grid = pick(rng, grid, np.round(grid * 4) / 4)
    return Case("GridSample", opset, [normal(rng, 2, 3, *ints(rng, 2, 6, axes)), grid], attributes)


def affine_grid(rng):
    axes = pick(rng, 2, 3)
    inputs = [normal(rng, 2, axes, axes + 1), i64([2, 3, *ints(rng, 2, 6, axes)])]
    return Case("AffineGrid", 20, inputs, {"align_corners": pick(rng, 0, 1)})


DRAWS = [
    *[old_resize, resize, crop_and_resize, conv, conv_transpose, pool, max_unpool, col2im],
    *[deform_conv, non_max_suppression, roi_align, max_roi_pool, grid_sample, affine_grid],
]


@pytest.mark.parametrize("draw", DRAWS)
def test_matches_onnx_runtime(engine, draw):
    for seed in range(300 if draw in (resize, conv_transpose, pool) else 60):
        case = draw(np.random.default_rng(seed))
        print(seed, case)
        expected = case.expected()
        for backend in ["reference", "cpu"]:
            assert_close(case.run(engine, backend), expected)


def test_output_shape_may_begin_with_batch_and_channels(engine):
    rng = np.random.default_rng(0)
    inputs = [normal(rng, 1, 2, 4, 5), normal(rng, 2, 3, 3, 3)]
    spatial, full = (
        Case("ConvTranspose", 11, inputs, {"strides": [2, 2], "output_shape": shape})
        for shape in ([8, 10], [1, 3, 8, 10])
    )
    assert_close(full.run(engine), spatial.expected())


def as_complex(array):
    return array[..., 0] + 1j * array[..., 1:].sum(-1)


@pytest.mark.parametrize("length", [1, 2, 7, 12, 257, 400, 512])
@pytest.mark.parametrize(
    ("transform", "parts", "attributes"),
    [
        (np.fft.fft, 1, {}),
        (np.fft.fft, 2, {}),
        (np.fft.rfft, 1, {"onesided": 1}),
        (np.fft.ifft, 2, {"inverse": 1}),
        (np.fft.irfft, 2, {"inverse": 1, "onesided": 1}),
    ],
)
def test_dft_matches_numpy(engine, transform, parts, attributes, length):
    x = np.random.default_rng(length).standard_normal((2, 300, 3, parts))
    expected = transform(as_complex(x) if parts == 2 else x[..., 0], length, axis=1)
    for case in [
        Case("DFT", 17, [x, i64(length)], attributes),
        Case("DFT", 20, [x, i64(length), i64(-3)], attributes),
    ]:
        np.testing.assert_allclose(as_complex(case.run(engine)[0]), expected, atol=1e-11)


@pytest.mark.parametrize("length", [400, 512])
@pytest.mark.parametrize("shape", [(2, 1500), (2, 1500, 1), (2, 1500, 2)])
def test_stft_matches_numpy(engine, shape, length):
    x = np.random.default_rng(length).standard_normal(shape)
    signal = as_complex(x.reshape(2, 1500, -1))
    frames = np.lib.stride_tricks.sliding_window_view(signal, length, axis=1)[:, ::160]
    onesided = shape[-1] != 2
    expected = np.fft.fft(frames * np.hanning(length))[..., : length // 2 + 1 if onesided else None]
    case = Case("STFT", 17, [x, i64(160), np.hanning(length)], {"onesided": int(onesided)})
    np.testing.assert_allclose(as_complex(case.run(engine)[0]), expected, atol=1e-11)


@pytest.mark.parametrize(("bins", "length"), [(80, 400), (64, 512), (128, 2048)])
def test_mel_weights_match_onnx_runtime(engine, bins, length):
    case = Case("MelWeightMatrix", 17, [i64(bins), i64(length), i64(16000), f32(20), f32(8000)])
    assert_close(case.run(engine), case.expected())


@pytest.mark.parametrize(
    "draw",
    [crop_and_resize, deform_conv, non_max_suppression, roi_align, max_roi_pool, grid_sample],
)
def test_wild_coordinates_give_an_answer_or_an_error(engine, draw):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        case = draw(rng)
        rank = case.run(engine)[0].ndim
        for array in case.inputs[:3]:
            if array is not None and array.dtype == np.float32:
                wild = pick(rng, np.nan, np.inf, -np.inf, 3e38, -3e38, 1e12, -1e19)
                array.flat[rng.integers(array.size, size=3)] = wild
        try:
            assert case.run(engine)[0].ndim == rank
        except RefusalError as refusal:
            assert "expected" in str(refusal)


IMAGE = np.ones((1, 1, 4, 4), np.float32)
UNPOOL = {"kernel_shape": [2, 2], "strides": [2, 2]}


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "words"),
    [
        ("Resize", [IMAGE], {}, "got neither"),
        ("Resize", [IMAGE, None, f32([1] * 4), i64([1] * 4)], {}, "got both"),
        ("Resize", [IMAGE, None, f32([2, 2])], {}, "'scales' of shape"),
        ("Resize", [IMAGE, None, f32([1, 1, np.nan, 1])], {}, "finite scales"),
        ("Resize", [IMAGE, None, i64([1, 1, 2, 2])], {}, "must be of type FP32"),
        ("Resize", [IMAGE, None, None, i64([2, 2])], {"axes": [3, -1]}, "distinct axes"),
        ("Resize", [IMAGE[:, :, :0], None, None, i64([1, 1, 2, 2])], {}, "elements to resize"),
        ("Conv", [IMAGE, IMAGE], {"auto_pad": "VALID", "pads": [1] * 4}, "got both"),
        ("RoiAlign", [IMAGE, f32([[0, 0, 1, 1]]), i64([1])], {}, "batch index"),
        ("MaxRoiPool", [IMAGE, f32([[-1, 0, 0, 1, 1]])], {"pooled_shape": [1, 1]}, "batch index"),
        ("GridSample", [IMAGE, IMAGE], {}, "a grid of shape"),
        ("DeformConv", [IMAGE, IMAGE, IMAGE], {}, "offsets of shape"),
        ("MaxUnpool", [IMAGE, i64(IMAGE * 64)], UNPOOL, "an index in"),
        ("Col2Im", [IMAGE[0], i64([5, 5]), i64([2, 2])], {}, "an input of shape"),
        ("NonMaxSuppression", [IMAGE[0], IMAGE[0], i64(1), f32(2)], {}, "'iou_threshold'"),
        ("DFT", [IMAGE], {}, "last axis is 1 or 2"),
        ("STFT", [IMAGE[0, 0], i64(0)], {}, "'frame_step'"),
        ("STFT", [IMAGE[0, 0], i64(1), None, i64(5)], {}, "at least one frame"),
        ("MelWeightMatrix", [i64(8), i64(16), i64(100), f32(0), f32(900)], {}, "sample rate"),
    ],
)
def test_bad_operands_are_refused(engine, op_type, inputs, attributes, words):
    with pytest.raises(RefusalError, match=words):
        Case(op_type, 22, inputs, attributes).run(engine)
