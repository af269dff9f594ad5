"""Runs a model on another engine, with the arguments and the report of `sennit run`."""

import argparse
import importlib
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np


def load_onnxruntime(onnxruntime, arguments, _inputs):
    if arguments.precision != "f32":
        sys.exit(f"ONNX Runtime has no {arguments.precision} mode")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    session = onnxruntime.InferenceSession(arguments.model, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return names, lambda inputs: session.run(names, inputs)


def load_openvino(openvino, arguments, inputs):
    core = openvino.Core()
    network = core.read_model(arguments.model)
    # OpenVINO is fastest with static shapes. Left to itself it would pick bf16 where there is any.
    network.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": arguments.threads,
        "INFERENCE_PRECISION_HINT": arguments.precision,
    }
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    names = [output.any_name for output in network.outputs]
    return names, lambda inputs: request.infer(
        inputs, share_inputs=True, share_outputs=True
    ).to_tuple()


# By the name of the engine's module. Each gives the outputs' names, and a function from named
# inputs to those outputs.
PEERS = {"onnxruntime": load_onnxruntime, "openvino": load_openvino}


def mebibytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("model")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--repeat", type=int, required=True)
    parser.add_argument("--precision", default="f32")
    parser.add_argument("--input", action="append", default=[], metavar="TENSOR=FILE")
    parser.add_argument("--output-dir", type=Path, required=True)
    arguments = parser.parse_args()
    inputs = {name: np.load(path) for name, path in (i.split("=", 1) for i in arguments.input)}

    # Python and NumPy are not the engine's memory, and importing it is not the model's load time.
    interpreter = mebibytes("VmRSS")
    # OpenVINO's converter would report usage over the network; it is imported only if it can be.
    sys.modules["openvino.tools.ovc"] = None
    module = importlib.import_module(arguments.peer)
    start = time.perf_counter()
    names, run = PEERS[arguments.peer](module, arguments, inputs)
    load_time = time.perf_counter() - start

    outputs = [np.array(output) for output in run(inputs)]
    seconds = []
    for _ in range(arguments.repeat):
        start = time.perf_counter()
        run(inputs)
        seconds.append(time.perf_counter() - start)

    print(f"median {statistics.median(seconds) * 1000:.4f} ms")
    memory = mebibytes("VmHWM") - interpreter
    print(f"loaded in {load_time * 1000:.1f} ms; peak memory {memory:.1f} MiB")
    for name, tensor in zip(names, outputs, strict=True):
        np.save(arguments.output_dir / f"{re.sub(r'[^A-Za-z0-9_.-]', '_', name)}.npy", tensor)


if __name__ == "__main__":
    main()
