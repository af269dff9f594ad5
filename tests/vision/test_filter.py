"""The filters against OpenCV."""

import cv2
import numpy as np
import pytest
from vision import (
    PHOTOS,
    Constant,
    assert_within,
    each_image,
    model_of,
    noise,
    photo,
    refusal,
    run_everywhere,
)
from windows import bordered, small_images

REPLICATE = {"borderType": cv2.BORDER_REPLICATE}
SQUARE_FILTERS = {
    "Box": lambda x, size: cv2.blur(x, (size, size), **REPLICATE),
    "Gaussian": lambda x, size: cv2.GaussianBlur(x, (size, size), 0, **REPLICATE),
    "Median": cv2.medianBlur,
    "Dilate": lambda x, size: cv2.dilate(x, np.ones((size, size), np.uint8)),
    "Erode": lambda x, size: cv2.erode(x, np.ones((size, size), np.uint8)),
}
OUTPUT_DEPTHS = {"uint8": cv2.CV_8U, "int16": cv2.CV_16S}


def coefficients(*shape):
    return np.random.default_rng(shape).normal(0.1, 0.4, shape).astype(np.float32)


@pytest.mark.parametrize(("operator", "name"), list(zip(SQUARE_FILTERS, PHOTOS, strict=True)))
def test_square_filter_of_a_photo(engine, operator, name):
    x = photo(name, "L" if operator == "Median" else "RGB")
    expected = each_image(lambda image: SQUARE_FILTERS[operator](image, 3), x)
    assert_within(run_everywhere(engine, operator, x), expected)


@pytest.mark.parametrize("operator", SQUARE_FILTERS)
def test_square_filter_at_odd_sizes(engine, operator):
    for x, border in small_images():
        expected = bordered(lambda image: SQUARE_FILTERS[operator](image, 5), x, **border)
        assert_within(run_everywhere(engine, operator, x, size=5, **border), expected)


@pytest.mark.parametrize("operator", SQUARE_FILTERS)
def test_every_window_size(engine, operator):
    x = noise(5, 67, images=1)
    for size in range(1, 32, 2):
        expected = bordered(lambda i, s=size: SQUARE_FILTERS[operator](i, s), x, "reflect")
        assert_within(run_everywhere(engine, operator, x, size=size, border="reflect"), expected)


@pytest.mark.parametrize("operator", SQUARE_FILTERS)
def test_white_stays_white(engine, operator):
    x = np.full((1, 2, 70, 1), 255, np.uint8)
    for size in [5, 15, 17, 31]:
        assert_within(run_everywhere(engine, operator, x, size=size), x)


@pytest.mark.parametrize(("size", "sigma"), [(3, 1e-30), (3, 0.8), (5, 1.5), (13, 2), (31, 1e30)])
def test_gaussian_with_a_sigma(engine, size, sigma):
    x = noise(9, 70)
    expected = bordered(lambda image: cv2.GaussianBlur(image, (size, size), sigma), x)
    assert_within(run_everywhere(engine, "Gaussian", x, size=size, sigma=float(sigma)), expected)


@pytest.mark.parametrize(("function", "peer"), [("minimum", cv2.erode), ("maximum", cv2.dilate)])
def test_extreme_under_a_mask(engine, function, peer):
    mask = np.array([[0, 9, 0, 0], [255, 0, 0, 1], [0, 0, 1, 1]], np.uint8)
    for x, border in [*small_images(), (photo("camera.png", "L"), {})]:
        actual = run_everywhere(engine, "NonLinearFilter", x, mask, function=function, **border)
        assert_within(actual, bordered(lambda image: peer(image, mask), x, **border))


@pytest.mark.parametrize("count", [1, 4, 9, 14, 25, 30])
def test_median_under_a_mask(engine, count):
    mask = np.random.default_rng(count).permutation(np.arange(30) < count).reshape(6, 5)
    x = noise(7, 70, 2)
    padded = np.pad(x, [(0, 0), (3, 2), (2, 2), (0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, mask.shape, (1, 2))
    actual = run_everywhere(engine, "NonLinearFilter", x, Constant(mask.astype(np.uint8)))
    assert_within(actual, np.sort(windows[..., mask])[..., count // 2])


@pytest.mark.parametrize("function", ["median", "minimum", "maximum"])
def test_empty_mask_changes_nothing(engine, function):
    x, mask = noise(5, 9, 3), np.zeros((4, 3), np.uint8)
    assert_within(run_everywhere(engine, "NonLinearFilter", x, mask, function=function), x)


@pytest.mark.parametrize(("depth", "shape"), [("uint8", (3, 3)), ("int16", (4, 7))])
def test_convolve(engine, depth, shape):
    kernel = coefficients(*shape)
    for x, border in [*small_images(), (photo("chelsea.png", "L"), {})]:
        actual = run_everywhere(engine, "Convolve", x, kernel, type=depth, tolerance=1, **border)
        expected = bordered(lambda i: cv2.filter2D(i, OUTPUT_DEPTHS[depth], kernel), x, **border)
        assert_within(actual, expected, 1)


@pytest.mark.parametrize(("depth", "height", "width"), [("uint8", 5, 3), ("int16", 2, 9)])
def test_convolve_separable(engine, depth, height, width):
    down, across = coefficients(height), coefficients(width)
    for x, border in [*small_images(), (photo("chelsea.png", "L"), {})]:
        actual = run_everywhere(
            engine,
            "ConvolveSeparable",
            x,
            Constant(down),
            across,
            type=depth,
            tolerance=1,
            **border,
        )
        expected = bordered(
            lambda image: cv2.sepFilter2D(image, OUTPUT_DEPTHS[depth], across, down), x, **border
        )
        assert_within(actual, expected, 1)


@pytest.mark.parametrize(
    ("weight", "depth", "expected"),
    [
        (0.5, "uint8", [0, 0, 2, 2]),
        (0, "uint8", [0, 0, 0, 0]),
        (1e30, "uint8", [0, 255, 255, 255]),
        (-np.inf, "int16", [0, -32768, -32768, -32768]),
        (np.nan, "int16", [0, 0, 0, 0]),
    ],
)
def test_convolve_rounds_to_even_and_saturates(engine, weight, depth, expected):
    x = np.tile(np.uint8([0, 1, 3, 5]), 20).reshape(1, 1, -1, 1)
    actual = run_everywhere(engine, "Convolve", x, np.float32([[weight]]), type=depth)
    assert actual.ravel().tolist() == expected * 20


def test_pyramid_of_a_photo(engine):
    x = photo("chelsea.png")
    for level in run_everywhere(engine, "GaussianPyramid", x, outputs=15, border="reflect"):
        x = each_image(cv2.pyrDown, x)
        assert_within(level, x)


def test_pyramid_at_odd_sizes(engine):
    for x, border in small_images():
        expected = x
        for level in run_everywhere(engine, "GaussianPyramid", x, outputs=2, **border):
            expected = bordered(cv2.pyrDown, expected, step=2, **border)
            assert_within(level, expected)


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_one_pyramid_takes_any_shape(engine, backend):
    model, _ = model_of("GaussianPyramid", [noise(1, 1)], border="reflect")
    for dim, name in zip(model.graph.input[0].type.tensor_type.shape.dim, "NHWC", strict=True):
        dim.dim_param = name
    engine.load(model, backend)
    for x in [noise(5, 8, 3), noise(12, 3, images=1)]:
        assert_within(engine.run({"x0": x})[0], each_image(cv2.pyrDown, x))


@pytest.mark.parametrize(
    ("operator", "operands", "attributes", "message"),
    [
        ("Box", [], {"size": 4}, "odd 'size', got 4"),
        ("Median", [], {"size": 33}, "'size' from 1 to 31"),
        ("Erode", [], {"size": -1}, "'size' from 1 to 31"),
        ("Dilate", [], {"border": "wrap"}, "wrap"),
        ("Erode", [], {"border_value": 255}, "needs a 'border' of 'constant'"),
        ("Box", [], {"sigma": 1.0}, "sigma"),
        ("Gaussian", [], {"sigma": -1.0}, "finite 'sigma'"),
        ("Gaussian", [], {"sigma": np.nan}, "finite 'sigma'"),
        ("GaussianPyramid", [], {"outputs": 16}, "at most 15 levels"),
        ("NonLinearFilter", [np.ones(3, np.uint8)], {}, "a mask of rank 2"),
        ("NonLinearFilter", [np.ones((0, 3), np.uint8)], {}, "extents from 1 to 31"),
        ("Convolve", [coefficients(3, 32)], {}, "extents from 1 to 31"),
        ("Convolve", [coefficients(3, 3)], {"type": "int8"}, "int8"),
        ("ConvolveSeparable", [coefficients(3), coefficients(1, 3)], {}, "coefficients of rank 1"),
    ],
)
def test_refusals(engine, operator, operands, attributes, message):
    assert message in refusal(engine, operator, noise(4, 4), *operands, **attributes)


def test_refuses_what_is_no_image(engine):
    assert "1 to 4 channels" in refusal(engine, "Gaussian", noise(4, 4, 5))
    assert "[N,H,W,C]" in refusal(engine, "GaussianPyramid", noise(4, 4)[0])
