from functools import partial

import cv2
import numpy as np

from vision_cases import Case


def cases(frames):
    grey = frames.grey
    peer = partial(cv2.calcHist, [grey[0]], [0], None, [256], [0, 256])
    yield Case("Histogram", "grey", [grey], {}, peer)
    peer = partial(cv2.equalizeHist, grey[0], np.empty_like(grey[0]))
    yield Case("Equalise", "grey", [grey], {}, peer)
    peer = partial(cv2.integral, grey[0], cv2.integral(grey[0]))
    yield Case("Integral", "grey", [grey], {}, peer)
    for variant, frame in [("grey", grey), ("RGB", frames.rgb)]:
        peer = partial(cv2.meanStdDev, frame[0])
        yield Case("MeanDeviation", variant, [frame], {}, peer, outputs=2)
    yield Case("MinMax", "grey", [grey], {}, partial(cv2.minMaxLoc, grey[0]), outputs=4)
