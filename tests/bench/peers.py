"""Runs a model on another engine, with the arguments and the report of `sennit run`."""

import argparse
import re
import statistics
import time
from pathlib import Path

import numpy as np


def load_onnxruntime(model, threads):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


# Each loads a model and returns a function from named inputs to named outputs. It imports its
# engine itself, so that only the peers in use need be installed.
PEERS = {"onnxruntime": load_onnxruntime}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("model")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--repeat", type=int, required=True)
    parser.add_argument("--input", action="append", default=[], metavar="TENSOR=FILE")
    parser.add_argument("--output-dir", type=Path, required=True)
    arguments = parser.parse_args()

    run = PEERS[arguments.peer](arguments.model, arguments.threads)
    inputs = {name: np.load(path) for name, path in (i.split("=", 1) for i in arguments.input)}
    outputs = run(inputs)
    seconds = []
    for _ in range(arguments.repeat):
        start = time.perf_counter()
        run(inputs)
        seconds.append(time.perf_counter() - start)

    print(f"median {statistics.median(seconds) * 1000:.3f} ms")
    for name, tensor in outputs.items():
        np.save(arguments.output_dir / f"{re.sub(r'[^A-Za-z0-9_.-]', '_', name)}.npy", tensor)


if __name__ == "__main__":
    main()
