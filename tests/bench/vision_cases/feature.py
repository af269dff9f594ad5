"""Corners, HOG and optical flow."""

from functools import partial

import cv2
from vision import Constant

from vision_cases import Case


def cases(frames):
    grey, rgb = frames.grey, frames.rgb
    for threshold in [10, 30]:
        # The list has room for all that OpenCV finds, which it does not sort.
        detect = partial(cv2.FastFeatureDetector_create(threshold).detect, grey[0])
        attributes = {"threshold": threshold, "max_corners": len(detect())}
        yield Case("FastCorners", f"threshold {threshold}", [grey], attributes, detect, 3)

    harris = partial(cv2.goodFeaturesToTrack, grey[0], 1000, 0.01, 10, useHarrisDetector=True)
    yield Case("HarrisCorners", "3x3", [grey], {"min_distance": 10.0}, harris, 3)

    hog = cv2.HOGDescriptor()
    weights = hog.getDefaultPeopleDetector()
    hog.setSVMDetector(weights)
    for name, image in [("grey", grey), ("RGB", rgb)]:
        compute = partial(hog.compute, image[0], (64, 64))
        yield Case("HogDescriptor", f"stride 64 {name}", [image], {"window_stride": 64}, compute)
    detect = partial(hog.detectMultiScale, rgb[0])
    yield Case("HogDetect", "people RGB", [rgb, Constant(weights)], {}, detect, 3)

    for count in [100, 1000]:
        points = cv2.goodFeaturesToTrack(grey[0], count, 0.001, 10).reshape(1, -1, 2)
        flow = partial(cv2.calcOpticalFlowPyrLK, grey[0], frames.next_grey[0], points[0], None)
        yield Case("OpticalFlow", f"{count} points", [grey, frames.next_grey, points], {}, flow, 2)
