"""Times ONNX models on Sennit and on its peers, and checks that their outputs agree.

    python tests/bench/compare.py resnet50.onnx mobilenet_v2.onnx --threads 2

Each measurement is a fresh process. The engines take turns, so that a machine whose speed drifts
affects them alike. A figure is the median over the rounds of each round's median run.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from peers import PEERS

HERE = Path(__file__).resolve().parent
SENNIT = HERE.parents[1] / "build/bin/sennit"
MAX_RELATIVE_ERROR = 1e-4

# Every engine takes the arguments of `sennit run`, and reports in the same way.
ENGINES = {
    "sennit": [SENNIT, "run"],
    **{peer: [sys.executable, HERE / "peers.py", peer] for peer in PEERS},
}
MEDIAN = re.compile(r"median ([\d.]+) ms")


@dataclass
class Measurement:
    milliseconds: float
    outputs: dict


def write_inputs(model, batch, folder):
    """Saves random inputs, and returns the flags that pass them to an engine."""
    graph = onnx.load(model, load_external_data=False).graph
    constants = {tensor.name for tensor in graph.initializer}
    random = np.random.default_rng(0)
    flags = []
    for index, port in enumerate(port for port in graph.input if port.name not in constants):
        tensor_type = port.type.tensor_type
        shape = [dim.dim_value for dim in tensor_type.shape.dim]
        if any(extent <= 0 for extent in shape[1:]):
            sys.exit(f"{model}: input '{port.name}' has a free axis other than the first")
        shape = [extent if extent > 0 else batch for extent in shape]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor_type.elem_type)
        path = folder / f"input{index}.npy"
        np.save(path, random.uniform(0, 2, shape).astype(dtype))
        flags += ["--input", f"{port.name}={path}"]
    return flags


def measure(engine, arguments):
    with tempfile.TemporaryDirectory() as folder:
        command = [*ENGINES[engine], *arguments, "--output-dir", folder]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        report = result.stdout + result.stderr
        median = MEDIAN.search(report)
        if result.returncode != 0 or median is None:
            sys.exit(f"{engine} gave no timing (exit status {result.returncode}):\n{report}")
        outputs = {path.stem: np.load(path) for path in Path(folder).glob("*.npy")}
    return Measurement(float(median[1]), outputs)


def relative_error(actual, expected):
    """The largest relative L2 error among the outputs; infinite if their names or shapes differ."""

    def shapes(outputs):
        return {name: tensor.shape for name, tensor in outputs.items()}

    def error(name):
        wanted = expected[name].astype(np.float64)
        return np.linalg.norm(actual[name] - wanted) / max(np.linalg.norm(wanted), 1e-30)

    if not expected or shapes(actual) != shapes(expected):
        return np.inf
    return np.max([error(name) for name in expected])


def compare(model, options):
    """Prints a row for each peer, and returns whether all agreed with Sennit."""
    rounds = {engine: [] for engine in ["sennit", *options.peers]}
    with tempfile.TemporaryDirectory() as folder:
        arguments = [model, "--threads", str(options.threads), "--repeat", str(options.repeat)]
        arguments += write_inputs(model, options.batch, Path(folder))
        for _ in range(options.rounds):
            for engine, results in rounds.items():
                results.append(measure(engine, arguments))

    def median(engine):
        return statistics.median(result.milliseconds for result in rounds[engine])

    agreed = True
    for peer in options.peers:
        pairs = zip(rounds["sennit"], rounds[peer], strict=True)
        error = np.max([relative_error(ours.outputs, theirs.outputs) for ours, theirs in pairs])
        agreed &= bool(error <= MAX_RELATIVE_ERROR)
        print(
            f"| {model} | {median('sennit'):.3f} | {peer} | {median(peer):.3f} "
            f"| {median(peer) / median('sennit'):.2f}x | {error:.1e} |",
            flush=True,
        )
    return agreed


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected at least 1, got {text}")
    return int(text)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["onnxruntime"])
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--batch", type=positive, default=1, help="size of a free first axis")
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--repeat", type=positive, default=20, help="timed runs in a round")
    options = parser.parse_args()
    for path in [SENNIT, *options.models]:
        if not path.is_file():
            parser.error(f"{path} does not exist")

    print(f"Threads: {options.threads}. Batch: {options.batch}. Above 1x, Sennit is faster.\n")
    print("| Model | Sennit, ms | Peer | Peer, ms | Speed | Relative L2 error |")
    print("|---|---|---|---|---|---|")
    verdicts = [compare(model, options) for model in options.models]
    if not all(verdicts):
        sys.exit(f"outputs differ by more than {MAX_RELATIVE_ERROR}")


if __name__ == "__main__":
    main()
