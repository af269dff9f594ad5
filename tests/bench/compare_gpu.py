"""Times the OpenCL backend beside PyTorch + cuDNN, replayed as a CUDA graph, on one NVIDIA GPU.

Needs PyTorch with CUDA, torchvision, transformers and onnx, and no network: the weights are seeded
random numbers. Ratios are PyTorch's time over Sennit's, so more is better.
"""

import argparse
import copy
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers

sys.path.insert(0, str(Path(__file__).parents[1] / "models"))
from export import IMAGE_SHAPE, calibrated, export

TOKENS = 128
# Of the largest element of PyTorch's fp32 output. Where PyTorch's own output in a reduced
# precision is further off than half of this, the bound is twice its error.
TOLERANCE = {"f32": 1e-3, "tf32": 2e-2, "f16": 2e-2}
# By model and batch, the least ratio wanted in each precision; None where there is no target.
TARGETS = {
    ("resnet50", 1): {"f32": 1.0},
    ("resnet50", 32): {"f32": 1.0, "tf32": None, "f16": 0.7},
    ("mobilenet_v2", 32): {"f32": 1.2},
    ("minilm", 32): {"f32": 0.8, "tf32": None, "f16": None},
}


@dataclass
class Timing:
    """Milliseconds, with inputs on the device and from host to host."""

    on_device: float
    with_transfers: float
    output: np.ndarray


class MiniLm(torch.nn.Module):
    """Makes the mask itself: BertModel may read it on the host, which a CUDA graph cannot do."""

    def __init__(self):
        super().__init__()
        config = transformers.BertConfig(
            hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
        )
        self.bert = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, tokens, mask):
        hidden = self.bert.embeddings(tokens, token_type_ids=torch.zeros_like(tokens))
        bias = (1 - mask[:, None, None, :].to(hidden.dtype)) * -1e4
        return self.bert.encoder(hidden, attention_mask=bias)[0]


def make_inputs(name, batch):
    if name != "minilm":
        return {"input": torch.randn(batch, *IMAGE_SHAPE)}
    tokens = torch.randint(30522, (batch, TOKENS))
    return {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}


def make_model(name, path):
    inputs = make_inputs(name, 2)
    if name != "minilm":
        model = calibrated(name).eval()
        export(model, path, inputs, {0: "batch"})
        return model
    model = MiniLm().eval()
    export(model, path, inputs, {0: "batch", 1: "length"}, ["last_hidden_state"])
    return model


def median_milliseconds(run, repeats):
    times = []
    for _ in range(9):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            run()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / repeats * 1e3)
    return statistics.median(times)


@torch.no_grad()
def time_layout(model, inputs, dtype, layout):
    model = copy.deepcopy(model).to("cuda", dtype).to(memory_format=layout)
    pinned = [x.pin_memory() for x in inputs]
    resident = [
        x.to("cuda", dtype, memory_format=layout) if x.is_floating_point() else x.cuda()
        for x in inputs
    ]
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            model(*resident)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        output = model(*resident)
    answer = torch.empty(output.shape).pin_memory()

    def host_to_host():
        for target, source in zip(resident, pinned, strict=True):
            target.copy_(source.cuda(non_blocking=True))
        graph.replay()
        answer.copy_(output.float())

    on_device = median_milliseconds(graph.replay, 10)
    return Timing(on_device, median_milliseconds(host_to_host, 1), answer.numpy().copy())


def time_pytorch(model, inputs, precision):
    """In the faster layout."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    dtype = torch.float16 if precision == "f16" else torch.float32
    layouts = [torch.contiguous_format] + [torch.channels_last] * (inputs[0].dim() == 4)
    timings = [time_layout(model, inputs, dtype, layout) for layout in layouts]
    return min(timings, key=lambda timing: timing.on_device)


def time_sennit(program, path, inputs, precision):
    """Untuned and tuned."""
    folder = path.parent
    files = [str(folder / f"input-{i}.npy") for i in range(len(inputs))]
    for file, x in zip(files, inputs, strict=True):
        np.save(file, x.numpy())
    flags = ["--tune", "--precision", precision, "--inputs", ",".join(files), "--save", folder]
    done = subprocess.run([program, *flags, path], capture_output=True, text=True, check=False)
    lines = [line.split("\t") for line in done.stdout.splitlines()]
    problems = [line for line in lines if line[0] == "skipped" or "WRONG" in line]
    if done.returncode != 0 or problems:
        raise RuntimeError(f"{problems} {done.stderr}")
    return [
        Timing(float(on_device), float(total), np.load(folder / f"{state}-0.npy"))
        for *_, state, on_device, total in (line for line in lines if line[0] == "time")
    ]


def compare(program, path, model, inputs, targets):
    """Prints a row for each precision, and returns whether all ran and agreed."""
    exact, passed = None, True
    for precision, target in targets.items():
        title = f"{path.stem} {precision}, batch {len(inputs[0])}"
        peer = time_pytorch(model, inputs, precision)
        exact = peer.output if exact is None else exact
        try:
            untuned, tuned = time_sennit(program, path, inputs, precision)
        except RuntimeError as error:
            print(f"| {title} | {peer.on_device:.2f} | failed: {error}", flush=True)
            passed = False
            continue
        peer_error, *errors = (
            np.abs(t.output - exact).max() / np.abs(exact).max() for t in (peer, untuned, tuned)
        )
        agrees = np.max(errors) <= max(TOLERANCE[precision], 2 * peer_error)
        passed &= agrees
        cells = [
            title,
            *(f"{t.on_device:.2f}" for t in (peer, untuned, tuned)),
            *(f"{peer.on_device / t.on_device:.2f}x" for t in (untuned, tuned)),
            f"{target}x" if target else "",
            f"{peer.with_transfers:.2f}, {tuned.with_transfers:.2f}",
            f"{peer_error:.0e}, {np.max(errors):.0e}{'' if agrees else ' WRONG'}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/bin/device_bench")
    program = parser.parse_args().program
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; times in ms\n")
    print(
        "| Model | PyTorch | Untuned | Tuned | Ratio untuned | Ratio tuned | Target "
        "| With transfers: PyTorch, tuned | Error: PyTorch, Sennit |"
    )
    print("|---" * 9 + "|")
    models, passed = {}, True
    with tempfile.TemporaryDirectory() as folder:
        for (name, batch), targets in TARGETS.items():
            path = Path(folder) / f"{name}.onnx"
            if name not in models:
                models[name] = make_model(name, path)
            inputs = list(make_inputs(name, batch).values())
            passed &= compare(program, path, models[name], inputs, targets)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
