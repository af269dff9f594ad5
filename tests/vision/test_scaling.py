"""Scale, Crop and Letterbox against OpenCV and Pillow."""

import cv2
import numpy as np
import pytest
from image_files import across_then_down
from PIL import Image
from vision import ODD_SIZES, assert_within, each_image, noise, photo, refusal, run_everywhere

INTERPOLATIONS = ["nearest", "bilinear", "area", "antialiased"]
TOLERANCE = {"nearest": 0, "bilinear": 1, "area": 1, "antialiased": 0}
FLAGS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "area": cv2.INTER_AREA}


def resized(image, height, width, interpolation):
    if interpolation == "antialiased":
        planes = map(Image.fromarray, image.transpose(2, 0, 1))
        return np.dstack([across_then_down(plane, width, height) for plane in planes])
    if interpolation == "area" and (height > image.shape[0] or width > image.shape[1]):
        # Repeating the pixels changes no mean, and leaves OpenCV only shrinking to do.
        image = image.repeat(-(-height // image.shape[0]), 0).repeat(-(-width // image.shape[1]), 1)
    return cv2.resize(image, (width, height), interpolation=FLAGS[interpolation])


def check_scale(engine, images, height, width, interpolation):
    attributes = {"height": height, "width": width, "interpolation": interpolation}
    actual = run_everywhere(engine, "Scale", images, **attributes)
    expected = each_image(lambda image: resized(image, **attributes), images)
    assert_within(actual, expected, TOLERANCE[interpolation], f"{images.shape} to {attributes}")


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_scaling_photos(engine, interpolation):
    check_scale(engine, photo("coffee.png"), 224, 224, interpolation)
    check_scale(engine, photo("rocket.jpg"), 37, 101, interpolation)
    check_scale(engine, photo("camera.png", "L")[:, 100:160, 200:290], 77, 250, interpolation)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_scaling_odd_sizes(engine, interpolation):
    for i, size in enumerate(ODD_SIZES):
        for target in [ODD_SIZES[(i + 3) % len(ODD_SIZES)], (2, 3)]:
            check_scale(engine, noise(*size, 1 + i % 4), *target, interpolation)


def test_a_tall_image_is_close_to_pillow(engine):
    images = noise(200, 30, 3, images=1)
    attributes = {"height": 60, "width": 9, "interpolation": "antialiased"}
    expected = Image.fromarray(images[0]).resize((9, 60), Image.Resampling.BILINEAR)
    assert_within(run_everywhere(engine, "Scale", images, **attributes)[0], np.array(expected), 1)


def test_halving_does_not_brighten(engine):
    images = noise(64, 64)
    halved = run_everywhere(engine, "Scale", images, height=32, width=32, interpolation="area")
    assert abs(halved.mean() - images.mean()) < 0.05


def test_white_stays_white_under_the_widest_filter(engine):
    # Each of this many weights is rounded up by nearly a half.
    white = np.full((1, 1, 32640, 1), 255, np.uint8)
    assert run_everywhere(engine, "Scale", white, height=1, width=1, interpolation="area") == 255


@pytest.mark.parametrize("interpolation", ["bilinear", "antialiased"])
@pytest.mark.parametrize(
    ("size", "scaled", "corner"),
    [
        ((30, 100), (12, 40), (10, 0)),
        ((100, 30), (33, 10), (0, 15)),
        ((1, 1), (33, 33), (0, 3)),
        ((1, 200), (1, 40), (16, 0)),
    ],
)
def test_letterbox(engine, size, scaled, corner, interpolation):
    images = noise(*size, 3)
    actual = run_everywhere(
        engine, "Letterbox", images, height=33, width=40, pad_value=114, interpolation=interpolation
    )
    inside = np.s_[:, corner[0] : corner[0] + scaled[0], corner[1] : corner[1] + scaled[1]]
    expected = each_image(lambda image: resized(image, *scaled, interpolation), images)
    assert_within(actual[inside], expected, TOLERANCE[interpolation])
    padding = np.ones(actual.shape, bool)
    padding[inside] = False
    assert (actual[padding] == 114).all()


def test_crop(engine):
    images = photo("chelsea.png")
    actual = run_everywhere(engine, "Crop", images, top=7, left=400, height=100, width=51)
    assert_within(actual, images[:, 7:107, 400:451])


@pytest.mark.parametrize("size", ODD_SIZES)
def test_a_crop_is_central_by_default(engine, size):
    images = noise(*size, 3)
    height, width = (min(2, extent) for extent in size)
    top, left = round((size[0] - height) / 2), round((size[1] - width) / 2)
    actual = run_everywhere(engine, "Crop", images, height=height, width=width)
    assert_within(actual, images[:, top : top + height, left : left + width])


@pytest.mark.parametrize(
    ("operator", "attributes", "message"),
    [
        ("Scale", {"height": 2}, "'width' is missing"),
        ("Scale", {"height": 0, "width": 2}, "'height' from 1 to 32767"),
        ("Scale", {"height": 2, "width": 2, "interpolation": "cubic"}, "cubic"),
        ("Letterbox", {"height": 2, "width": 2, "pad_value": 256}, "'pad_value' from 0 to 255"),
        ("Crop", {"height": 5, "width": 2}, "at least 5 high"),
        ("Crop", {"height": 2, "width": 2, "left": 5}, "7 wide"),
        ("Crop", {"height": 2, "width": 2, "top": -1}, "'top' from 0"),
    ],
)
def test_refusals(engine, operator, attributes, message):
    assert message in refusal(engine, operator, noise(4, 6), **attributes)
