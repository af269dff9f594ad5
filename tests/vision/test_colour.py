"""Colour and depth conversion, against OpenCV."""

from itertools import permutations

import cv2
import numpy as np
import pytest
from vision import (
    ODD_SIZES,
    assert_within,
    each_image,
    noise,
    photo,
    refusal,
    run_everywhere,
)

# Those of more than 2048 pixels a row take several blocks on the CPU.
EVEN_SIZES = [(2, 2), (6, 2), (4, 10), (10, 134), (2, 2118)]
DEPTHS = {
    "uint8": (np.uint8, cv2.CV_8U),
    "uint16": (np.uint16, cv2.CV_16U),
    "int16": (np.int16, cv2.CV_16S),
    "fp32": (np.float32, cv2.CV_32F),
}


def opencv_colour(images, code):
    code = getattr(cv2, f"COLOR_{code.upper().replace('GREY', 'GRAY')}")
    return each_image(lambda image: cv2.cvtColor(image, code), images)


def to_nv12(i420):
    """OpenCV reads NV12, but does not write it."""
    flat = i420.reshape(len(i420), -1)
    luma, chroma = np.split(flat, [flat.shape[1] // 3 * 2], axis=1)
    pairs = chroma.reshape(len(i420), 2, -1).swapaxes(1, 2).reshape(len(i420), -1)
    return np.hstack([luma, pairs]).reshape(i420.shape)


def convert(engine, images, source, target):
    return run_everywhere(engine, "ConvertColour", images, source=source, target=target)


@pytest.mark.parametrize(("source", "target"), list(permutations(["rgb", "bgr", "grey"], 2)))
def test_packed_formats(engine, source, target):
    for size in ODD_SIZES:
        images = noise(*size, 1 if source == "grey" else 3)
        expected = opencv_colour(images, f"{source}2{target}")
        assert_within(convert(engine, images, source, target), expected)


@pytest.mark.parametrize("source", ["rgb", "bgr"])
def test_to_yuv(engine, source):
    for size in EVEN_SIZES:
        images = noise(*size, 3)
        i420 = opencv_colour(images, f"{source}2yuv_i420")
        assert_within(convert(engine, images, source, "i420"), i420)
        assert_within(convert(engine, images, source, "nv12"), to_nv12(i420))


@pytest.mark.parametrize("source", ["nv12", "i420"])
@pytest.mark.parametrize("target", ["rgb", "bgr", "grey"])
def test_from_yuv(engine, source, target):
    for height, width in EVEN_SIZES:
        frames = noise(height * 3 // 2, width)
        expected = opencv_colour(frames, f"yuv2{target}_{source}")
        assert_within(convert(engine, frames, source, target), expected)


def test_between_yuv_formats(engine):
    for height, width in EVEN_SIZES:
        i420 = noise(height * 3 // 2, width)
        assert_within(convert(engine, i420, "i420", "nv12"), to_nv12(i420))
        assert_within(convert(engine, to_nv12(i420), "nv12", "i420"), i420)


def test_colours_of_a_photo(engine):
    rgb = photo("coffee.png")
    assert_within(convert(engine, rgb, "rgb", "grey"), opencv_colour(rgb, "rgb2grey"))
    nv12 = convert(engine, rgb, "rgb", "nv12")
    assert_within(nv12, to_nv12(opencv_colour(rgb, "rgb2yuv_i420")))
    assert_within(convert(engine, nv12, "nv12", "bgr"), opencv_colour(nv12, "yuv2bgr_nv12"))


def check_channels(engine, images):
    planes = [
        run_everywhere(engine, "ExtractChannel", images, channel=channel)
        for channel in range(images.shape[3])
    ]
    for channel, plane in enumerate(planes):
        assert_within(plane, each_image(lambda x, c=channel: cv2.extractChannel(x, c), images))
    if len(planes) > 1:
        expected = each_image(lambda *parts: cv2.merge(parts), *planes)
        assert_within(run_everywhere(engine, "CombineChannels", *planes), expected)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_extract_and_combine(engine, channels):
    for size in ODD_SIZES:
        check_channels(engine, noise(*size, channels))


def test_channels_of_a_photo(engine):
    check_channels(engine, photo("chelsea.png"))


def check_depth(engine, images, depth, scale, offset):
    # OpenCV's Python module lacks convertTo. This is the same arithmetic.
    def opencv(image):
        image = image.astype(np.float32)
        return cv2.addWeighted(image, scale, image, 0, offset, dtype=DEPTHS[depth][1])

    actual = run_everywhere(engine, "ConvertDepth", images, type=depth, scale=scale, offset=offset)
    assert_within(actual, each_image(opencv, images))


@pytest.mark.parametrize("source", [np.uint8, np.uint16, np.int16, np.int32, np.float32])
@pytest.mark.parametrize("depth", DEPTHS)
def test_convert_depth(engine, source, depth):
    for size, scale, offset in [((1, 1), 1.0, 0.0), ((17, 33), 0.5, -3.0), ((9, 64), 2.25, 0.5)]:
        images = noise(*size, 3, dtype=np.int32) >> noise(*size, 3, seed=1) % 16 + 13
        check_depth(engine, images.astype(source), depth, scale, offset)


def test_depths_of_a_photo(engine):
    check_depth(engine, photo("camera.png", "L"), "uint16", 257.0, 0.0)
    check_depth(engine, photo("camera.png", "L"), "fp32", 1 / 256, -0.5)


def test_depth_saturates_and_rounds_to_even(engine):
    values = np.float32([np.nan, np.inf, -np.inf, 1e30, -1e30, 0.5, 1.5, -2.5] * 20)
    actual = run_everywhere(engine, "ConvertDepth", values.reshape(1, 1, -1, 1), type="int16")
    assert actual.ravel().tolist() == [0, 32767, -32768, 32767, -32768, 0, 2, -2] * 20


def check_normalise(engine, images, mean, deviation):
    tolerance = 2e-7 * (1 + max(mean)) / min(deviation)
    actual = run_everywhere(
        engine, "Normalise", images, mean=mean, deviation=deviation, tolerance=tolerance
    )
    means, deviations = (np.resize(values, 4).astype(float) for values in (mean, deviation))
    parameters = cv2.dnn.Image2BlobParams(tuple(1 / 255 / deviations), mean=tuple(255 * means))
    expected = cv2.dnn.blobFromImagesWithParams(list(images), parameters)
    assert_within(actual, expected, tolerance)


def test_normalise(engine):
    for size in ODD_SIZES:
        check_normalise(engine, noise(*size, 1), [0.5], [0.25])
        check_normalise(engine, noise(*size, 3), [0.1, 0.2, 0.3], [2.0])
        check_normalise(engine, noise(*size, 4), [0.0], [1.0, 0.5, 0.2, 0.1])


def test_normalise_a_photo(engine):
    check_normalise(engine, photo("chelsea.png"), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


GREY, RGB = noise(4, 4), noise(4, 4, 3)


@pytest.mark.parametrize(
    ("operator", "operands", "attributes", "message"),
    [
        ("ConvertColour", [RGB], {"source": "rgb"}, "'target' is missing"),
        ("ConvertColour", [RGB], {"source": "rgb", "target": "hsv"}, "must be one of"),
        ("ConvertColour", [RGB], {"source": "rgb", "target": "rgb"}, "to differ"),
        ("ConvertColour", [GREY], {"source": "rgb", "target": "bgr"}, "3 channel"),
        ("ConvertColour", [GREY], {"source": "grey", "target": "nv12"}, "converts only"),
        ("ConvertColour", [GREY], {"source": "nv12", "target": "rgb"}, "[N,H*3/2,W,1]"),
        ("ConvertColour", [noise(3, 3)], {"source": "i420", "target": "rgb"}, "even H and W"),
        ("ConvertColour", [noise(3, 4, 3)], {"source": "rgb", "target": "i420"}, "even height"),
        ("ExtractChannel", [RGB], {"channel": 3}, "no channel 3"),
        ("ExtractChannel", [RGB], {"channel": -1}, "from 0 to 3"),
        ("CombineChannels", [GREY], {}, "2 to 4 inputs"),
        ("CombineChannels", [GREY] * 5, {}, "2 to 4 inputs"),
        ("CombineChannels", [GREY, None, GREY], {}, "input 1"),
        ("CombineChannels", [GREY, RGB], {}, "1 channel"),
        ("CombineChannels", [GREY, noise(4, 5)], {}, "of one shape"),
        ("ConvertDepth", [GREY], {}, "'type' is missing"),
        ("ConvertDepth", [GREY], {"type": "fp32", "scale": np.inf}, "finite"),
        ("Normalise", [GREY], {"mean": [0.1, 0.2, 0.3]}, "3 channel"),
        ("Normalise", [RGB], {"mean": [0.0] * 3, "deviation": [1.0] * 2}, "'deviation' has 2"),
        ("Normalise", [RGB], {"mean": [0.0] * 5}, "1 to 4 values"),
        ("Normalise", [RGB], {"mean": [np.nan]}, "'mean' from"),
        ("Normalise", [RGB], {"deviation": [0.0]}, "'deviation' from"),
    ],
)
def test_refusals(engine, operator, operands, attributes, message):
    assert message in refusal(engine, operator, *operands, **attributes)
