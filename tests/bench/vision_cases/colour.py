from functools import partial

import cv2
import numpy as np

from vision_cases import Case


def into_array(function, *arguments, **options):
    return partial(function, *arguments, dst=function(*arguments, **options), **options)


def cases(frames):
    rgb, grey = frames.rgb[0], frames.grey[0]
    # Which bytes are U and which V makes no difference to the time.
    yuv = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)[..., None]
    for source, target, image, code in [
        ("rgb", "grey", rgb, cv2.COLOR_RGB2GRAY),
        ("rgb", "bgr", rgb, cv2.COLOR_RGB2BGR),
        ("nv12", "rgb", yuv, cv2.COLOR_YUV2RGB_NV12),
        ("rgb", "i420", rgb, cv2.COLOR_RGB2YUV_I420),
    ]:
        attributes = {"source": source, "target": target}
        peer = into_array(cv2.cvtColor, image, code)
        yield Case("ConvertColour", f"{source} to {target}", [image[None]], attributes, peer)

    peer = into_array(cv2.extractChannel, rgb, 1)
    yield Case("ExtractChannel", "RGB", [frames.rgb], {"channel": 1}, peer)
    planes = cv2.split(rgb)
    operands = [plane[None, ..., None] for plane in planes]
    yield Case("CombineChannels", "RGB", operands, {}, into_array(cv2.merge, planes))

    # OpenCV's Python module lacks convertTo, so the peers are the functions nearest to it.
    # `normalize` finds the largest element and then calls it.
    attributes = {"type": "fp32", "scale": 1 / 255}
    peer = partial(cv2.normalize, grey, np.float32(grey), 1, 0, cv2.NORM_INF, cv2.CV_32F)
    yield Case("ConvertDepth", "UINT8 to FP32", [frames.grey], attributes, peer)
    wide = grey.astype(np.int16) * 16
    attributes = {"type": "uint8", "scale": 1 / 16}
    peer = into_array(cv2.convertScaleAbs, wide, alpha=1 / 16)
    yield Case("ConvertDepth", "INT16 to UINT8", [wide[None]], attributes, peer)

    mean, deviation = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    parameters = cv2.dnn.Image2BlobParams(tuple(1 / 255 / deviation), mean=tuple(255 * mean))
    blob = cv2.dnn.blobFromImageWithParams(rgb, parameters)
    peer = partial(cv2.dnn.blobFromImageWithParams, rgb, blob, parameters)
    attributes = {"mean": mean.tolist(), "deviation": deviation.tolist()}
    yield Case("Normalise", "RGB", [frames.rgb], attributes, peer)
