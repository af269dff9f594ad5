"""Times ONNX models on Sennit and on its peers, and checks that their outputs agree.

    python tests/bench/compare.py resnet50.onnx mobilenet_v2.onnx --threads 2

Each measurement is a fresh process. The engines take turns, so that a machine whose speed drifts
affects them alike. A figure is the median over the rounds of each round's median run. Inputs come
from a test_data_set_0 folder beside the model if there is one, and are otherwise seeded.
"""

import argparse
import json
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
PROGRAMS = HERE.parents[1] / "build/bin"

# Every engine takes the arguments of `sennit run`, and reports in the same way.
ENGINES = {
    "sennit": [PROGRAMS / "sennit", "run"],
    **{peer: [sys.executable, HERE / "peers.py", peer] for peer in PEERS},
}
REPORT = re.compile(r"median ([\d.]+) ms.*loaded in ([\d.]+) ms; peak memory ([\d.]+) MiB", re.S)


@dataclass
class Measurement:
    run_ms: float
    load_ms: float
    memory_mib: float
    outputs: dict


def input_arrays(model, graph, options):
    constants = {tensor.name for tensor in graph.initializer}
    random = np.random.default_rng(0)
    for index, port in enumerate(port for port in graph.input if port.name not in constants):
        stored = model.parent / f"test_data_set_0/input_{index}.pb"
        if stored.exists():
            yield port.name, onnx.numpy_helper.to_array(onnx.load_tensor(stored))
            continue
        tensor_type = port.type.tensor_type
        shape = [
            dim.dim_value if dim.dim_value > 0 else options.length if axis else options.batch
            for axis, dim in enumerate(tensor_type.shape.dim)
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor_type.elem_type)
        # Ones are valid as token ids and as token types, and as a mask they hide nothing.
        values = random.standard_normal(shape) if dtype.kind == "f" else np.ones(shape)
        yield port.name, values.astype(dtype)


def error_limit(graph, precision):
    """The relative L2 error that two engines may differ by."""
    if any(node.op_type.endswith("QuantizeLinear") for node in graph.node):
        return 0.1
    is_half = graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    return 2e-2 if is_half else 1e-4 if precision == "f32" else 0.1


def run(command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def measure(engine, arguments):
    with tempfile.TemporaryDirectory() as folder:
        report = run([*ENGINES[engine], *arguments, "--output-dir", folder])
        outputs = {path.stem: np.load(path) for path in Path(folder).glob("*.npy")}
    return Measurement(*map(float, REPORT.search(report).groups()), outputs)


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


def measure_rounds(model, graph, options):
    """Returns the model's nominal operations, and each engine's measurements."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        arguments = [model, "--threads", str(options.threads), "--precision", options.precision]
        for index, (port, array) in enumerate(input_arrays(model, graph, options)):
            np.save(folder / f"{index}.npy", array)
            arguments += ["--input", f"{port}={folder}/{index}.npy"]

        # This also warms Sennit's cache of prepared models.
        first = run([*ENGINES["sennit"], *arguments, "--trace", folder / "trace.json"])
        flops = sum(
            step["args"]["flops"] for step in json.loads((folder / "trace.json").read_text())
        )
        repeat = np.clip(options.seconds * 1000 / float(REPORT.search(first)[1]), 5, 5000)
        rounds = {engine: [] for engine in ["sennit", *options.peers]}
        for _ in range(options.rounds):
            for engine, results in rounds.items():
                results.append(measure(engine, [*arguments, "--repeat", str(int(repeat))]))
    return flops, rounds


def compare(model, options, peak_flops):
    """Prints a row. Returns Sennit's speed against the faster peer, and whether all agreed."""
    graph = onnx.load(model, load_external_data=False).graph
    flops, rounds = measure_rounds(model, graph, options)

    def medians(field):
        return [statistics.median(getattr(m, field) for m in rounds[engine]) for engine in rounds]

    ours, *theirs = times = medians("run_ms")
    errors = [
        relative_error(rounds["sennit"][-1].outputs, rounds[peer][-1].outputs)
        for peer in options.peers
    ]
    cells = [
        model.parent.name if model.stem == "model" else model.stem,
        " / ".join(f"{time:.3g}" for time in times),
        f"{min(theirs) / ours:.2f}x",
        f"{flops / (ours / 1000) / peak_flops:.0%}",
        " / ".join(f"{size:.0f}" for size in medians("memory_mib")),
        " / ".join(f"{time:.0f}" for time in medians("load_ms")),
        " / ".join(f"{error:.0e}" for error in errors),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return min(theirs) / ours, np.max(errors) <= error_limit(graph, options.precision)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--precision", default="f32", help="bf16 needs --peers openvino")
    parser.add_argument("--batch", type=int, default=1, help="size of a free first axis")
    parser.add_argument("--length", type=int, default=128, help="size of other free axes")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="of timed runs in a round")
    options = parser.parse_args()

    peak = float(run([PROGRAMS / "peak_bench"]))
    print(f"Threads: {options.threads}. Batch: {options.batch}. FP32 peak: {peak} GFLOP/s a core.")
    print(
        f"Figures are {' / '.join(['sennit', *options.peers])}; speed is against the faster peer."
    )
    print("\n| Model | Median ms | Speed | Of FP32 peak | Peak MiB | Load ms | Relative L2 error |")
    print("|---|---|---|---|---|---|---|")
    rows = [compare(model, options, peak * 1e9 * options.threads) for model in options.models]
    speeds, verdicts = zip(*rows, strict=True)
    print(f"\nGeometric mean: {statistics.geometric_mean(speeds):.2f}x")
    if not all(verdicts):
        sys.exit("outputs disagree")


if __name__ == "__main__":
    main()
