"""What the tests of filters and edges share: their images, and OpenCV with any border."""

import cv2
import numpy as np
from vision import ODD_SIZES, each_image, noise

BORDERS = [{}, {"border": "constant", "border_value": 201}, {"border": "reflect"}]
CV_BORDERS = {
    "replicate": cv2.BORDER_REPLICATE,
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT_101,
}
# Even, and wider than any window's half.
MARGIN = 16


def small_images():
    """Each odd size with each border, and with 1 to 4 channels in turn."""
    for i, size in enumerate(ODD_SIZES):
        for j, border in enumerate(BORDERS):
            yield noise(*size, 1 + (i + j) % 4), border


def bordered(function, images, border="replicate", border_value=0, step=1):
    """Many of OpenCV's functions lack a border or its value, so they are given a larger image."""

    def apply(image):
        larger = cv2.copyMakeBorder(
            image, *[MARGIN] * 4, CV_BORDERS[border], value=[border_value] * 4
        )
        inner = slice(MARGIN // step, -MARGIN // step)
        return np.atleast_3d(function(larger))[inner, inner]

    return each_image(apply, images)
