"""Times the vision operators against OpenCV, at 1080p on one thread.

usage: python tests/bench/compare_vision.py PHOTO [PATTERN] [--turns N]

The two take turns, and each keeps its quickest run. An operator's ratio is the geometric mean of
its cases', and the last line is the geometric mean over the operators.
"""

import argparse
import importlib
import json
import pkgutil
import re
import sys
import tempfile
import timeit
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ["e2e", "conformance", "vision"]]

import cv2
import numpy as np
import vision_cases
from harness import sennit
from vision import model_of

SECONDS_A_TURN = 0.1


def all_cases(frames):
    for module in pkgutil.iter_modules(vision_cases.__path__):
        yield from importlib.import_module(f"vision_cases.{module.name}").cases(frames)


def time_both(case, folder, turns):
    """Milliseconds for Sennit and for OpenCV, and Sennit's kernels."""
    model, feeds = model_of(case.operator, case.operands, case.outputs, **case.attributes)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    command = ["run", folder / "model.onnx", "--backend", "cpu", "--threads", 1, "--json"]
    command += ["--cache-dir", folder / "cache", "--output-dir", folder / "out"]
    for name, array in feeds.items():
        np.save(folder / f"{name}.npy", array)
        command += ["--input", f"{name}={folder / name}.npy"]
    runs = int(np.clip(SECONDS_A_TURN / min(timeit.repeat(case.peer, number=1, repeat=2)), 3, 200))
    ours, theirs = [], []
    for _ in range(turns):
        ours.append(json.loads(sennit(*command, "--repeat", runs).stdout)["timing"]["min_ms"])
        theirs.append(1e3 * min(timeit.repeat(case.peer, number=1, repeat=runs)))
    profile = json.loads(sennit(*command, "--profile").stdout)["profile"]
    return min(ours), min(theirs), ", ".join(node["kernel"] for node in profile)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("pattern", nargs="?", default="", help="of operators and their variants")
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    print(f"OpenCV {cv2.__version__}, IPP {'on' if cv2.ipp.useIPP() else 'off'}")
    print(f"{'':42} Sennit ms  OpenCV ms   ratio")
    ratios = defaultdict(list)
    for case in all_cases(vision_cases.Frames(arguments.photo)):
        name = f"{case.operator} {case.variant}"
        if not re.search(arguments.pattern, name):
            continue
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs, kernels = time_both(case, Path(folder), arguments.turns)
        ratios[case.operator].append(theirs / ours)
        print(f"{name:42} {ours:9.3f}  {theirs:9.3f}  {theirs / ours:6.2f}  {kernels}", flush=True)
    mean = geometric_mean(map(geometric_mean, ratios.values()))
    least = min(map(min, ratios.values()))
    print(f"{len(ratios)} operators: geometric mean {mean:.2f}, slowest case {least:.2f}")


if __name__ == "__main__":
    main()
