"""Gradients and Canny against OpenCV."""

import cv2
import numpy as np
import pytest
from vision import (
    ODD_SIZES,
    assert_within,
    each_image,
    model_of,
    noise,
    photo,
    refusal,
    run_everywhere,
)
from windows import bordered, small_images

AXES = [(1, 0), (0, 1)]


@pytest.mark.parametrize(
    ("operator", "attributes", "ksize", "dtype"),
    [
        ("Derivative", {}, 1, np.int16),
        ("Scharr", {}, cv2.FILTER_SCHARR, np.int16),
        ("Sobel", {}, 3, np.int16),
        ("Sobel", {"size": 5}, 5, np.int16),
        ("Sobel", {"size": 7}, 7, np.int32),
    ],
)
def test_gradients(engine, operator, attributes, ksize, dtype):
    steepest = np.where(noise(12, 70) > 127, np.uint8(255), np.uint8(0)).repeat(4, 2)
    for x, border in [*small_images(), (steepest, {}), (photo("chelsea.png", "L"), {})]:
        gradients = run_everywhere(engine, operator, x, outputs=2, **attributes, **border)
        for actual, axis in zip(gradients, AXES, strict=True):
            exact = bordered(
                lambda i, a=axis: cv2.Sobel(i, cv2.CV_64F, *a, ksize=ksize), x, **border
            )
            assert actual.dtype == dtype
            np.testing.assert_array_equal(actual, exact)


@pytest.mark.parametrize(
    ("name", "mode", "size", "norm", "low", "high"),
    [
        ("camera.png", "L", 3, "l1", 50.0, 150.0),
        ("chelsea.png", "RGB", 3, "l2", 30.5, 90.5),
        ("chelsea.png", "L", 5, "l2", 400.0, 1200.0),
        ("chelsea.png", "L", 7, "l1", 5000.0, 20000.0),
    ],
)
def test_canny_of_a_photo(engine, name, mode, size, norm, low, high):
    x = photo(name, mode)
    expected = each_image(lambda i: cv2.Canny(i, low, high, None, size, norm == "l2"), x)
    assert 0.01 < (expected > 0).mean() < 0.3
    actual = run_everywhere(engine, "Canny", x, low=low, high=high, size=size, norm=norm)
    assert_within(actual, expected)


def canny_with_border(x, low, high, **border):
    if not border:
        return each_image(lambda image: cv2.Canny(image, low, high), x)
    dx, dy = (bordered(lambda i, a=a: cv2.Sobel(i, cv2.CV_16S, *a), x, **border) for a in AXES)
    return each_image(lambda *gradients: cv2.Canny(*gradients, low, high), dx, dy)


def test_canny_at_odd_sizes(engine):
    for x, border in small_images():
        # OpenCV takes gradients of 1 or 3 channels only.
        image = x[..., :-1].copy() if border and x.shape[-1] % 2 == 0 else x
        actual = run_everywhere(engine, "Canny", image, low=300.0, high=800.0, **border)
        assert_within(actual, canny_with_border(image, 300, 800, **border))


@pytest.mark.parametrize(("size", "threshold"), [(3, 0.0), (5, 2000.0), (7, 30000.0)])
def test_canny_breaks_ties_as_opencv_does(engine, size, threshold):
    x = noise(*ODD_SIZES[-1], 3) // 128 * 255
    expected = each_image(lambda i: cv2.Canny(i, threshold, 2 * threshold, None, size, True), x)
    attributes = {"low": threshold, "high": 2 * threshold, "size": size, "norm": "l2"}
    assert_within(run_everywhere(engine, "Canny", x, **attributes), expected)


def test_canny_with_a_threshold_that_nothing_reaches(engine):
    assert not run_everywhere(engine, "Canny", noise(9, 9), low=0.0, high=np.inf, norm="l2").any()


def test_canny_is_split_so_that_a_device_can_take_half(engine):
    model, _ = model_of("Canny", [noise(4, 4)], low=1.0, high=2.0)
    assert [name.split(".")[-1] for name in engine.load(model)] == ["GradeEdges", "TraceEdges"]


@pytest.mark.parametrize(
    ("operator", "attributes", "message"),
    [
        ("Sobel", {"outputs": 2, "size": 1}, "3, 5 or 7, got 1"),
        ("Scharr", {"outputs": 2, "size": 3}, "size"),
        ("Derivative", {}, "2 outputs"),
        ("Canny", {"low": 1.0}, "'high' is missing"),
        ("Canny", {"low": 2.0, "high": 1.0}, "0 <= 'low' <= 'high'"),
        ("Canny", {"low": np.nan, "high": 1.0}, "0 <= 'low' <= 'high'"),
        ("Canny", {"low": 1.0, "high": 2.0, "norm": "l3"}, "l3"),
    ],
)
def test_refusals(engine, operator, attributes, message):
    assert message in refusal(engine, operator, noise(4, 4), **attributes)
