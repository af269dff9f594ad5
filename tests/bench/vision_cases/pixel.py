from functools import partial

import cv2
import numpy as np
from vision import Constant

from vision_cases import Case


def cases(frames):
    rgb, grey = frames.rgb, frames.grey
    rgb_out, grey_out = np.empty_like(rgb[0]), np.empty_like(grey[0])
    for operator, function, attributes in [
        ("AbsDiff", cv2.absdiff, {}),
        ("Add", cv2.add, {}),
        ("Subtract", cv2.subtract, {}),
        ("Multiply", cv2.multiply, {"scale": 1 / 255}),
        ("And", cv2.bitwise_and, {}),
        ("Or", cv2.bitwise_or, {}),
        ("Xor", cv2.bitwise_xor, {}),
    ]:
        peer = partial(function, rgb[0], frames.next_rgb[0], rgb_out, **attributes)
        yield Case(operator, "RGB", [rgb, frames.next_rgb], attributes, peer)
    yield Case("Not", "RGB", [rgb], {}, partial(cv2.bitwise_not, rgb[0], rgb_out))

    peer = partial(cv2.threshold, grey[0], 100, 255, cv2.THRESH_BINARY, grey_out)
    yield Case("Threshold", "binary grey", [grey], {"threshold": 100}, peer)
    lower, upper = (90, 20, 0), (255, 140, 90)
    peer = partial(cv2.inRange, rgb[0], lower, upper, grey_out)
    attributes = {"mode": "range", "lower": lower, "upper": upper}
    yield Case("Threshold", "range RGB", [rgb], attributes, peer)

    tables = np.uint8(255 * np.linspace(0, 1, 256) ** np.array([[0.45], [0.8], [2.2]]))
    peer = partial(cv2.LUT, rgb[0], tables[0], rgb_out)
    yield Case("Lookup", "RGB", [rgb, Constant(tables[0])], {}, peer)
    peer = partial(cv2.LUT, rgb[0], tables.T[None].copy(), rgb_out)
    yield Case("Lookup", "RGB, a table a channel", [rgb, Constant(tables)], {}, peer)

    # OpenCV takes only floats, and their conversion is not timed.
    gradients = [each[None, ..., None] for each in cv2.spatialGradient(grey[0])]
    x, y = (np.float32(each[0]) for each in gradients)
    floats = np.empty_like(x)
    yield Case("Magnitude", "grey", gradients, {}, partial(cv2.magnitude, x, y, floats))
    yield Case("Phase", "grey", gradients, {}, partial(cv2.phase, x, y, floats))
