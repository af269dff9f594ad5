"""Gradients, for which OpenCV needs a call for each axis, and Canny."""

from functools import partial

import cv2
import numpy as np

from vision_cases import Case


def gradient_case(operator, variant, image, ksize, **attributes):
    # OpenCV has no 32-bit integer output.
    depth, dtype = (cv2.CV_32F, np.float32) if ksize == 7 else (cv2.CV_16S, np.int16)
    dx, dy = np.empty((2, *image.shape[1:]), dtype)

    def peer():
        cv2.Sobel(image[0], depth, 1, 0, dx, ksize, borderType=cv2.BORDER_REPLICATE)
        cv2.Sobel(image[0], depth, 0, 1, dy, ksize, borderType=cv2.BORDER_REPLICATE)

    return Case(operator, variant, [image], attributes, peer, 2)


def cases(frames):
    yield gradient_case("Derivative", "grey", frames.grey, 1)
    yield gradient_case("Scharr", "grey", frames.grey, cv2.FILTER_SCHARR)
    for size in [3, 5, 7]:
        yield gradient_case("Sobel", f"{size}x{size} grey", frames.grey, size, size=size)
    edges = np.empty_like(frames.grey[0])
    for variant, image, norm in [("grey", frames.grey, "l1"), ("RGB", frames.rgb, "l2")]:
        peer = partial(cv2.Canny, image[0], 50, 150, edges, 3, norm == "l2")
        attributes = {"low": 50.0, "high": 150.0, "norm": norm}
        yield Case("Canny", f"{norm} {variant}", [image], attributes, peer)
