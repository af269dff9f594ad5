"""Remap and the warps by a matrix, against OpenCV."""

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

BORDERS = {
    "replicate": cv2.BORDER_REPLICATE,
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT_101,
}
INTERPOLATIONS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR}
MATRICES = np.float32(
    [
        [[0.913, 0.317, -3.37], [-0.271, 1.109, 2.71], [1.1e-4, 2.3e-4, 1]],
        [[-2.113, 0.059, 9.19], [0.433, -1.707, -4.13], [-3.1e-4, 1.7e-3, 0.9]],
    ]
)


def opencv(operator, image, transform, size, interpolation, border):
    if image.shape[2] == 2:  # OpenCV would round the positions more coarsely.
        planes = np.split(image, 2, axis=2)
        return np.dstack(
            [opencv(operator, plane, transform, size, interpolation, border) for plane in planes]
        )
    options = {"borderMode": BORDERS[border], "borderValue": (77,) * 4}
    flags = INTERPOLATIONS[interpolation]
    if operator == "Remap":
        return cv2.remap(image, transform, None, flags, **options)
    warp = cv2.warpAffine if operator == "WarpAffine" else cv2.warpPerspective
    return warp(image, transform, size[::-1], flags=flags | cv2.WARP_INVERSE_MAP, **options)


def transforms_for(operator, images, size):
    """One for each image. They reach well outside it."""
    if operator != "Remap":
        return MATRICES[: len(images), : 2 if operator == "WarpAffine" else 3]
    extents = np.array(images.shape[2:0:-1])
    maps = np.random.default_rng(0).uniform(-extents - 2, 2 * extents + 2, (len(images), *size, 2))
    maps[:, ::2] = np.round(2 * maps[:, ::2]) / 2
    return maps.astype(np.float32)


def is_almost_halfway(matrices, size):
    """For each output pixel, whether rounding errors may decide which input pixel is nearest."""
    y, x = np.indices(size)
    positions = np.einsum("nij,jhw->inhw", matrices.astype(float), [x, y, np.ones(size)])
    if len(positions) == 3:
        positions = positions[:2] / positions[2]
    return (abs(positions % 1 - 0.5) < 2e-4).any(axis=0)


def attributes_for(interpolation, border):
    value = {"border_value": 77} if border == "constant" else {}
    return {"interpolation": interpolation, "border": border} | value


def check(engine, operator, images, size, interpolation, border):
    transforms = transforms_for(operator, images, size)
    attributes = attributes_for(interpolation, border)
    if operator != "Remap":
        attributes |= {"height": size[0], "width": size[1]}
    actual = run_everywhere(engine, operator, images, transforms, **attributes)
    expected = each_image(
        lambda image, transform: opencv(operator, image, transform, size, interpolation, border),
        images,
        transforms,
    )
    if interpolation == "nearest" and operator != "Remap":
        clear = ~is_almost_halfway(transforms, size)
        assert_within(actual[clear], expected[clear])
    else:
        assert_within(actual, expected, 1 if interpolation == "bilinear" else 0)


each_operator = pytest.mark.parametrize("operator", ["Remap", "WarpAffine", "WarpPerspective"])


@each_operator
@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("border", BORDERS)
def test_odd_sizes(engine, operator, interpolation, border):
    for i, (height, width) in enumerate(ODD_SIZES):
        images = noise(height, width, 1 + i % 4)
        check(engine, operator, images, (height + i % 3, width + i), interpolation, border)


@each_operator
@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_a_photo(engine, operator, interpolation):
    check(engine, operator, photo("chelsea.png"), (240, 401), interpolation, "constant")


@each_operator
def test_images_share_a_transform(engine, operator):
    images = noise(9, 12, 3)
    transform = transforms_for(operator, images, (9, 12))[0]
    expected = run_everywhere(engine, operator, images, np.stack([transform] * 2))
    assert_within(run_everywhere(engine, operator, images, Constant(transform)), expected)


def test_the_matrix_maps_output_to_input(engine):
    row = np.uint8([10, 20, 30, 40]).reshape(1, 1, 4, 1)
    moved = run_everywhere(engine, "WarpAffine", row, np.float32([[1, 0, 1.5], [0, 1, 0]]))
    assert moved.ravel().tolist() == [25, 35, 40, 40]


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("border", BORDERS)
def test_positions_that_are_not_finite(engine, interpolation, border):
    images = noise(5, 6, 3)
    wild = np.float32([np.nan, np.inf, -np.inf, 3e38, -1e10, 500000.25])
    attributes = attributes_for(interpolation, border)
    for operator, transform in [
        ("Remap", np.stack(np.meshgrid(wild, wild), axis=2)),
        ("WarpAffine", wild.reshape(2, 3)),
        ("WarpPerspective", np.diag(np.float32([1, 1, 0]))),
    ]:
        warped = run_everywhere(engine, operator, images, transform, **attributes)
        assert border != "constant" or (warped == 77).all()


@pytest.mark.parametrize(
    ("operator", "shape", "attributes", "message"),
    [
        ("Remap", (4, 4), {}, "[H,W,2] or [N,H,W,2]"),
        ("Remap", (4, 4, 3), {}, "[H,W,2] or [N,H,W,2]"),
        ("Remap", (1, 32768, 2), {}, "from 1 to 32767"),
        ("Remap", (3, 4, 4, 2), {}, "the same N"),
        ("Remap", (4, 4, 2), {"height": 4}, "'height' is not supported"),
        ("WarpAffine", (), {}, "[2,3] or [N,2,3]"),
        ("WarpAffine", (3, 3), {}, "[2,3] or [N,2,3]"),
        ("WarpAffine", (2, 3), {"width": 0}, "'width' from 1"),
        ("WarpAffine", (2, 3), {"interpolation": "area"}, "must be one of"),
        ("WarpPerspective", (2, 2, 3), {}, "[3,3] or [N,3,3]"),
        ("WarpPerspective", (2, 1, 3, 3), {}, "[3,3] or [N,3,3]"),
    ],
)
def test_refusals(engine, operator, shape, attributes, message):
    transform = np.zeros(shape, np.float32)
    assert message in refusal(engine, operator, noise(4, 4), transform, **attributes)
