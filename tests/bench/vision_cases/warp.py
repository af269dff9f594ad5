from functools import partial

import cv2
import numpy as np

from vision_cases import Case


def cases(frames):
    height, width = frames.rgb.shape[1:3]
    rotation = np.float32(cv2.getRotationMatrix2D((width / 2, height / 2), 10, 1))
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    keystone = np.float32([[200, 80], [-150, -40], [60, 30], [-40, -90]])
    homography = np.float32(cv2.getPerspectiveTransform(corners, corners + keystone))
    camera = np.float32([[1400, 0, width / 2], [0, 1400, height / 2], [0, 0, 1]])
    lens, _ = cv2.initUndistortRectifyMap(
        camera, np.float32([-0.2, 0.05, 0, 0]), None, camera, (width, height), cv2.CV_32FC2
    )
    for name, images, interpolation, flags in [
        ("RGB", frames.rgb, "bilinear", cv2.INTER_LINEAR),
        ("grey", frames.grey, "bilinear", cv2.INTER_LINEAR),
        ("RGB", frames.rgb, "nearest", cv2.INTER_NEAREST),
    ]:
        variant = f"{interpolation} {name}"
        attributes = {"interpolation": interpolation, "border": "constant"}
        image, result = images[0], np.empty_like(images[0])
        peer = partial(cv2.remap, image, lens, None, flags, result)
        yield Case("Remap", variant, [images, lens], attributes, peer)
        for operator, warp, matrix in [
            ("WarpAffine", cv2.warpAffine, rotation),
            ("WarpPerspective", cv2.warpPerspective, homography),
        ]:
            peer = partial(
                warp, image, matrix, (width, height), result, flags | cv2.WARP_INVERSE_MAP
            )
            yield Case(operator, variant, [images, matrix], attributes, peer)
