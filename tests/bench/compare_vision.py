"""Times the vision operators against OpenCV, and decoding against Pillow, at 1080p on one thread.

usage: python tests/bench/compare_vision.py PHOTO [PATTERN] [--turns N]

The two take turns, and each keeps its quickest run. An operator's ratio is the geometric mean of
its cases', and OpenCV's table ends with the geometric mean over the operators. Pillow's table
takes a file to ImageNet's normalised tensor, and gives the largest difference in the result.
"""

import argparse
import importlib
import io
import json
import pkgutil
import re
import sys
import tempfile
import timeit
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import geometric_mean

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ["e2e", "conformance", "vision"]]

import cv2
import numpy as np
import vision_cases
from harness import sennit
from image_files import resize_and_crop
from onnx import helper
from PIL import Image
from vision import DOMAIN, model_of

SECONDS_A_TURN = 0.1
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
FILES = {
    "JPEG": {"format": "JPEG", "quality": 90},
    "progressive JPEG": {"format": "JPEG", "quality": 90, "progressive": True},
    "PNG": {"format": "PNG"},
}


def all_cases(frames):
    for module in pkgutil.iter_modules(vision_cases.__path__):
        yield from importlib.import_module(f"vision_cases.{module.name}").cases(frames)


def time_both(model, feeds, peer, folder, turns):
    """Milliseconds for Sennit and its peer, and Sennit's kernels. A feed is an array or a file."""
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    command = ["run", folder / "model.onnx", "--backend", "cpu", "--threads", 1, "--json"]
    command += ["--cache-dir", folder / "cache", "--output-dir", folder / "out"]
    for name, feed in feeds.items():
        if isinstance(feed, bytes):
            (file := folder / name).write_bytes(feed)
        else:
            np.save(file := folder / f"{name}.npy", feed)
        command += ["--input", f"{name}={file}"]
    runs = int(np.clip(SECONDS_A_TURN / min(timeit.repeat(peer, number=1, repeat=2)), 3, 200))
    ours, theirs = [], []
    for _ in range(turns):
        ours.append(json.loads(sennit(*command, "--repeat", runs).stdout)["timing"]["min_ms"])
        theirs.append(1e3 * min(timeit.repeat(peer, number=1, repeat=runs)))
    profile = json.loads(sennit(*command, "--profile").stdout)["profile"]
    return min(ours), min(theirs), ", ".join(node["kernel"] for node in profile)


def compare_operators(frames, pattern, turns):
    cv2.setNumThreads(1)
    print(f"OpenCV {cv2.__version__}, IPP {'on' if cv2.ipp.useIPP() else 'off'}")
    print(f"{'':42} Sennit ms  OpenCV ms   ratio")
    ratios = defaultdict(list)
    for case in all_cases(frames):
        name = f"{case.operator} {case.variant}"
        if not re.search(pattern, name):
            continue
        model, feeds = model_of(case.operator, case.operands, case.outputs, **case.attributes)
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs, kernels = time_both(model, feeds, case.peer, Path(folder), turns)
        ratios[case.operator].append(theirs / ours)
        print(f"{name:42} {ours:9.3f}  {theirs:9.3f}  {theirs / ours:6.2f}  {kernels}", flush=True)
    if ratios:
        mean = geometric_mean(map(geometric_mean, ratios.values()))
        least = min(map(min, ratios.values()))
        print(f"{len(ratios)} operators: geometric mean {mean:.2f}, slowest case {least:.2f}")


def imagenet_model():
    size = {"height": 224, "width": 224, "fit": "crop", "shorter_side": 256}
    model, _ = model_of("DecodeImage", [np.array([b""], object)], **size)
    statistics = {"mean": MEAN.tolist(), "deviation": DEVIATION.tolist()}
    model.graph.node.append(
        helper.make_node("Normalise", ["y0"], ["y"], domain=DOMAIN, **statistics)
    )
    model.graph.output[0].name = "y"
    return model


def imagenet_tensor(file):
    pixels = np.asarray(resize_and_crop(Image.open(io.BytesIO(file)), 256, 224, 224))
    planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
    return (planes / 255 - MEAN[:, None, None]) / DEVIATION[:, None, None]


def compare_decoding(frames, pattern, turns):
    print(f"Pillow {Image.__version__}, NumPy {np.__version__}")
    print(f"{'':42} Sennit ms  Pillow ms   ratio  difference")
    for kind, options in FILES.items():
        if not re.search(pattern, name := f"DecodeImage + Normalise {kind}"):
            continue
        Image.fromarray(frames.rgb[0]).save(file := io.BytesIO(), **options)
        feeds, peer = {"x0": file.getvalue()}, partial(imagenet_tensor, file.getvalue())
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs, _ = time_both(imagenet_model(), feeds, peer, Path(folder), turns)
            error = np.abs(np.load(Path(folder) / "out/y.npy") - peer()).max()
        print(
            f"{name:42} {ours:9.3f}  {theirs:9.3f}  {theirs / ours:6.2f}  {error:.1e}", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("pattern", nargs="?", default="", help="of operators and their variants")
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    frames = vision_cases.Frames(arguments.photo)
    compare_operators(frames, arguments.pattern, arguments.turns)
    compare_decoding(frames, arguments.pattern, arguments.turns)


if __name__ == "__main__":
    main()
