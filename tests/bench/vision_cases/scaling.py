from functools import partial

import cv2
import numpy as np

from vision_cases import Case

FLAGS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "area": cv2.INTER_AREA}


def scale(images, height, width, interpolation):
    result = np.empty((height, width, images.shape[3]), np.uint8)
    peer = partial(cv2.resize, images[0], (width, height), result, 0, 0, FLAGS[interpolation])
    variant = f"{interpolation} {'RGB' if images.shape[3] == 3 else 'grey'} to {width}x{height}"
    attributes = {"height": height, "width": width, "interpolation": interpolation}
    return Case("Scale", variant, [images], attributes, peer)


def cases(frames):
    yield scale(frames.rgb, 720, 1280, "nearest")
    yield scale(frames.rgb, 720, 1280, "bilinear")
    yield scale(frames.rgb, 224, 224, "bilinear")
    yield scale(frames.grey, 540, 960, "bilinear")
    yield scale(frames.grey, 480, 640, "bilinear")
    yield scale(frames.rgb, 360, 640, "area")

    rgb = frames.rgb[0]
    scaled, boxed = np.empty((360, 640, 3), np.uint8), np.empty((640, 640, 3), np.uint8)

    def letterbox():
        cv2.resize(rgb, (640, 360), scaled)
        cv2.copyMakeBorder(scaled, 140, 140, 0, 0, cv2.BORDER_CONSTANT, boxed, (114,) * 3)

    attributes = {"height": 640, "width": 640, "pad_value": 114}
    yield Case("Letterbox", "RGB to 640x640", [frames.rgb], attributes, letterbox)

    window = np.empty((720, 1280, 3), np.uint8)
    crop = partial(cv2.copyTo, rgb[180:900, 320:1600], None, window)
    yield Case("Crop", "RGB to 1280x720", [frames.rgb], {"height": 720, "width": 1280}, crop)
