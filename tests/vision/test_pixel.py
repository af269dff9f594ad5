"""The per-pixel operators against OpenCV."""

import cv2
import numpy as np
import pytest
from vision import (
    ODD_SIZES,
    Constant,
    assert_within,
    each_image,
    noise,
    photo,
    refusal,
    run_everywhere,
)

ARITHMETIC = {
    "AbsDiff": cv2.absdiff,
    "Add": cv2.add,
    "Subtract": cv2.subtract,
    "Multiply": cv2.multiply,
    "And": cv2.bitwise_and,
    "Or": cv2.bitwise_or,
    "Xor": cv2.bitwise_xor,
}
THRESHOLDS = {
    "binary": cv2.THRESH_BINARY,
    "binary_inverted": cv2.THRESH_BINARY_INV,
    "truncate": cv2.THRESH_TRUNC,
    "to_zero": cv2.THRESH_TOZERO,
    "to_zero_inverted": cv2.THRESH_TOZERO_INV,
}
EVERY_PAIR = np.mgrid[:256, :256].astype(np.uint8)[:, None, ..., None]


@pytest.fixture(params=["odd", "photo"])
def batches(request):
    if request.param == "photo":
        return [photo("chelsea.png")]
    return [noise(*size, 1 + i % 4) for i, size in enumerate(ODD_SIZES)]


def each_element(function, *arrays):
    """As one long row, since OpenCV takes a very small image for a scalar."""
    rows = [np.tile(array.ravel(), 5)[None] for array in np.broadcast_arrays(*arrays)]
    return function(*rows)[0, : arrays[0].size].reshape(arrays[0].shape)


@pytest.mark.parametrize("operator", ARITHMETIC)
def test_arithmetic(engine, operator, batches):
    for a in batches:
        b = np.roll(a, 1 + a.size // 3)
        expected = each_element(ARITHMETIC[operator], a, b)
        assert_within(run_everywhere(engine, operator, a, b), expected)


@pytest.mark.parametrize("operator", ARITHMETIC)
def test_every_pair_of_levels(engine, operator):
    expected = each_image(ARITHMETIC[operator], *EVERY_PAIR)
    assert_within(run_everywhere(engine, operator, *EVERY_PAIR), expected)


@pytest.mark.parametrize("scale", [0.0, 1 / 255, 0.007, 0.01, 0.3, 0.5, 255.0])
def test_scaled_products_round_as_in_opencv(engine, scale):
    expected = each_image(lambda a, b: cv2.multiply(a, b, scale=scale), *EVERY_PAIR)
    assert_within(run_everywhere(engine, "Multiply", *EVERY_PAIR, scale=scale), expected)


@pytest.mark.parametrize("shape", [(70, 61, 3), (70, 61, 1), (2, 70, 61, 1)])
def test_second_operand_is_shared_by_images_or_channels(engine, shape):
    a = noise(70, 61, 3)
    b = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    for operand in [b, Constant(b)]:
        actual = run_everywhere(engine, "Subtract", a, operand)
        assert_within(actual, each_element(cv2.subtract, a, b))


def test_not(engine, batches):
    for images in batches:
        assert_within(run_everywhere(engine, "Not", images), each_image(cv2.bitwise_not, images))


@pytest.mark.parametrize("mode", THRESHOLDS)
def test_threshold(engine, mode, batches):
    value = {"value": 200} if "binary" in mode else {}
    for images, level in zip(batches, [127, 0, 255, 1, 254, 0, 255, 128], strict=False):
        expected = [cv2.threshold(image, level, 200, THRESHOLDS[mode])[1] for image in images]
        actual = run_everywhere(engine, "Threshold", images, mode=mode, threshold=level, **value)
        assert_within(actual, np.reshape(expected, images.shape))


def test_threshold_is_binary_and_gives_255_by_default(engine):
    actual = run_everywhere(engine, "Threshold", np.uint8([[[[9, 10, 11]]]]), threshold=10)
    assert actual.ravel().tolist() == [0, 0, 255]


@pytest.mark.parametrize(
    ("lower", "upper"), [([40], [160]), ([90, 0, 30, 7], [255, 130, 201, 240])]
)
def test_range(engine, batches, lower, upper):
    for images in batches:
        channels = images.shape[3]
        bounds = {"lower": lower[:channels], "upper": upper[:channels]}
        scalars = [np.resize(bound, channels).tolist() for bound in bounds.values()]
        expected = np.stack([cv2.inRange(image, *map(tuple, scalars)) for image in images])
        actual = run_everywhere(engine, "Threshold", images, mode="range", **bounds)
        assert_within(actual, expected[..., None])


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_lookup(engine, batches, rank):
    for images in batches:
        full = (len(images), images.shape[3], 256)
        table = np.random.default_rng(rank).integers(0, 256, full[-rank:], np.uint8)
        theirs = np.broadcast_to(table, full).transpose(0, 2, 1)[:, None].copy()
        actual = run_everywhere(engine, "Lookup", images, table if rank == 3 else Constant(table))
        assert_within(actual, each_image(cv2.LUT, images, theirs))


@pytest.fixture(params=["odd", "photo"])
def gradients(request):
    if request.param == "photo":
        return [
            [each[None, ..., None] for each in cv2.spatialGradient(photo("camera.png", "L")[0])]
        ]
    ends = np.int16([-32768, -32767, -1, 0, 1, 32767])
    return [[each[None, ..., None] for each in np.meshgrid(ends, ends)]] + [
        [noise(*size, 1 + i % 4, dtype=np.int16, seed=seed) for seed in (0, 1)]
        for i, size in enumerate(ODD_SIZES)
    ]


def test_magnitude(engine, gradients):
    for x, y in gradients:
        expected = each_element(cv2.magnitude, np.float32(x), np.float32(y))
        actual = run_everywhere(engine, "Magnitude", x, y, tolerance=5e-7 * expected.max())
        np.testing.assert_allclose(actual, expected, rtol=5e-7, strict=True)
        taxicab = run_everywhere(engine, "Magnitude", x, y, norm="l1")
        assert_within(taxicab, abs(np.float32(x)) + abs(np.float32(y)))


def test_phase(engine, gradients):
    for x, y in gradients:
        expected = each_element(cv2.phase, np.float32(x), np.float32(y))
        radians = run_everywhere(engine, "Phase", x, y, tolerance=3e-6)
        assert_within(radians, expected, np.radians(0.01))
        degrees = run_everywhere(engine, "Phase", x, y, unit="degrees", tolerance=2e-4)
        assert_within(degrees, np.degrees(expected), 0.01)
        assert degrees.min() >= 0
        assert degrees.max() < 360


RGB = noise(4, 5, 3)
RANGE = {"mode": "range", "lower": [1], "upper": [2]}


@pytest.mark.parametrize(
    ("operator", "operands", "attributes", "message"),
    [
        ("Add", [RGB, noise(5, 4, 3)], {}, "got [2,5,4,3]"),
        ("Add", [RGB, RGB[:1]], {}, "[H,W,C] for all the images"),
        ("Add", [RGB, noise(4, 5, 2)], {}, "C may also be 1"),
        ("Add", [RGB, RGB[0, 0]], {}, "got [5,3]"),
        ("Add", [RGB, RGB[None]], {}, "got [1,2,4,5,3]"),
        ("Add", [RGB, np.array(1, np.uint8)], {}, "got []"),
        ("Add", [noise(4, 5), RGB], {}, "got [2,4,5,3]"),
        ("Add", [RGB, RGB], {"scale": 2.0}, "scale"),
        ("Xor", [RGB, np.int16(RGB)], {}, "UINT8"),
        ("Not", [RGB[0]], {}, "[N,H,W,C]"),
        ("Multiply", [RGB, RGB], {"scale": -1.0}, "from 0 to 255"),
        ("Multiply", [RGB, RGB], {"scale": np.nan}, "from 0 to 255"),
        ("Threshold", [RGB], {}, "'threshold' is missing"),
        ("Threshold", [RGB], {"threshold": 256}, "from 0 to 255"),
        ("Threshold", [RGB], {"threshold": 1, "mode": "otsu"}, "to_zero_inverted"),
        ("Threshold", [RGB], {"threshold": 1, "mode": "truncate", "value": 1}, "value"),
        ("Threshold", [RGB], {"mode": "range"}, "'lower' is missing"),
        ("Threshold", [RGB], RANGE | {"lower": [3]}, "got 3 and 2"),
        ("Threshold", [RGB], RANGE | {"upper": [256]}, "got 1 and 256"),
        ("Threshold", [RGB], RANGE | {"upper": [2, 2, 2]}, "one length"),
        ("Threshold", [RGB], RANGE | {"lower": [1, 1], "upper": [2, 2]}, "got 2 for [2,4,5,3]"),
        ("Lookup", [RGB, np.zeros(255, np.uint8)], {}, "got [255]"),
        ("Lookup", [RGB, np.zeros((256, 3), np.uint8)], {}, "[C,256]"),
        ("Lookup", [RGB, np.zeros((1, 3, 256), np.uint8)], {}, "got [1,3,256]"),
        ("Lookup", [RGB, np.array(1, np.uint8)], {}, "got []"),
        ("Magnitude", [RGB, RGB], {}, "INT16"),
        ("Phase", [np.int16(RGB), np.int16(RGB[:1])], {}, "one shape"),
    ],
)
def test_refusals(engine, operator, operands, attributes, message):
    assert message in refusal(engine, operator, *operands, **attributes)
