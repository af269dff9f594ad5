"""What compare_vision.py times. Each module here has a function `cases(frames)`."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np


class Case(NamedTuple):
    operator: str
    # Tells an operator's cases apart, such as "5x5 RGB".
    variant: str
    # As `vision.model_of` takes them.
    operands: list
    attributes: dict
    # The same work in OpenCV, into arrays that exist already wherever it can take them.
    peer: Callable[[], object]
    outputs: int = 1


class Frames:
    """A photo at 1080p, as [1,H,W,C], and the same a few pixels on."""

    def __init__(self, file):
        wide = cv2.resize(cv2.imread(str(file)), (1924, 1082), interpolation=cv2.INTER_CUBIC)
        # Enlarging leaves no fine detail, which would flatter the code that branches on it.
        wide = np.clip(wide + np.random.default_rng(0).normal(0, 3, wide.shape), 0, 255)
        rgb = wide.astype(np.uint8)[..., ::-1]
        self.rgb, self.next_rgb = rgb[None, 2:, 4:].copy(), rgb[None, :-2, :-4].copy()
        self.grey, self.next_grey = (
            cv2.cvtColor(frame[0], cv2.COLOR_RGB2GRAY)[None, ..., None]
            for frame in (self.rgb, self.next_rgb)
        )
