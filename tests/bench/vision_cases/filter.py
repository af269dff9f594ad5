"""Filters, with borders that give both sides the same pixels."""

from functools import partial
from itertools import pairwise

import cv2
import numpy as np
from vision import Constant

from vision_cases import Case

REPLICATE = {"borderType": cv2.BORDER_REPLICATE}


def square_cases(name, image, size):
    x, y = image[0], np.empty_like(image[0])
    square = np.ones((size, size), np.uint8)
    peers = {
        "Box": partial(cv2.blur, x, (size, size), y, **REPLICATE),
        "Gaussian": partial(cv2.GaussianBlur, x, (size, size), 0, y, **REPLICATE),
        "Median": partial(cv2.medianBlur, x, size, y),
        "Dilate": partial(cv2.dilate, x, square, y),
        "Erode": partial(cv2.erode, x, square, y),
    }
    for operator, peer in peers.items():
        yield Case(operator, f"{size}x{size} {name}", [image], {"size": size}, peer)


def custom_cases(name, image, size):
    x, y = image[0], np.empty_like(image[0])
    variant = f"{size}x{size} {name}"
    mask = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))
    peer = partial(cv2.dilate, x, mask, y)
    yield Case("NonLinearFilter", variant, [image, Constant(mask)], {"function": "maximum"}, peer)
    kernel = np.random.default_rng(0).dirichlet(np.ones(size * size)).astype(np.float32)
    kernel = kernel.reshape(size, size)
    peer = partial(cv2.filter2D, x, -1, kernel, y, **REPLICATE)
    yield Case("Convolve", variant, [image, Constant(kernel)], {}, peer)
    down, across = kernel.sum(1), kernel.sum(0)
    peer = partial(cv2.sepFilter2D, x, -1, across, down, y, **REPLICATE)
    yield Case("ConvolveSeparable", variant, [image, Constant(down), Constant(across)], {}, peer)


def pyramid_case(name, image):
    levels = [image[0]]
    for _ in range(3):
        levels.append(cv2.pyrDown(levels[-1]))

    def peer():
        for larger, smaller in pairwise(levels):
            cv2.pyrDown(larger, smaller)

    return Case("GaussianPyramid", f"3 levels {name}", [image], {"border": "reflect"}, peer, 3)


def cases(frames):
    yield from square_cases("grey", frames.grey, 3)
    yield from square_cases("RGB", frames.rgb, 5)
    yield from square_cases("grey", frames.grey, 15)
    yield from custom_cases("grey", frames.grey, 3)
    yield from custom_cases("RGB", frames.rgb, 7)
    yield pyramid_case("grey", frames.grey)
    yield pyramid_case("RGB", frames.rgb)
