"""Measures what serving costs, each time as a ratio to a peer in the same run.

    python tests/bench/serving.py --models build/exported round-trip throughput

Load comes from `sennit bench`, on this machine. Sennit and its peers take turns; a figure is the
median over the rounds, and a ratio is the median of the rounds' ratios, with their range.
"""

import argparse
import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

import networks
import tritonclient.grpc as triton
from harness import REFUSALS, SENNIT, SUCCESSES, Server, sennit, tensors, wait_for
from serving_peers import echo_server, triton_server

CORES = sorted(os.sched_getaffinity(0))
CLIENTS = 16
LENGTHS = range(16, 129, 16)
LENET = SENNIT.parents[1] / "models/lenet/1/model.onnx"


class Rig:
    """The options, and a scratch folder."""

    def __init__(self, options, folder):
        self.options, self.folder = options, folder
        self.warm = set()

    def model(self, name):
        return LENET if name == "lenet" else self.options.models / f"{name}.onnx"

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def input_flags(self, arrays):
        folder = self.new_folder()
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array)
        return [f"--input={name}={folder / name}.npy" for name in arrays]

    @contextlib.contextmanager
    def serve(self, model, *flags, names=("m",)):
        repository = self.new_folder()
        for name in names:
            networks.store(repository, name, model)
        server = Server(repository, repository.with_suffix(".log"), *flags)
        try:
            server.connect()
            yield server
        finally:
            server.kill()

    def bench(self, address, figure, *flags, name="m"):
        """A server's first load is a short one, in which it meets each size of batch."""
        command = ["bench", name, "--server", address, "--json", *flags, "--seconds"]
        if (address, name) not in self.warm:
            self.warm.add((address, name))
            sennit(*command, self.options.seconds / 4)
        return json.loads(sennit(*command, self.options.seconds).stdout)[figure]

    def goodput(self, address, *flags, name="m"):
        return self.bench(address, "goodput", "--clients", CLIENTS, *flags, name=name)

    def report(self, title, unit, ours, peers, best=max):
        """Each side is a function that measures once."""
        sides = {"Sennit": ours, **peers}
        rounds = np.array([[side() for side in sides.values()] for _ in range(self.options.rounds)])
        figures = np.median(rounds, axis=0)
        print(title)
        for name, figure, column in zip(sides, figures, rounds.T, strict=True):
            line = f"  {name:52}{figure:10.5g} {unit}"
            if name != "Sennit":
                ratios = rounds[:, 0] / column
                line += f"  {np.median(ratios):.2f}x ({ratios.min():.2f} to {ratios.max():.2f})"
                line += "  best peer" * bool(len(peers) > 1 and figure == best(figures[1:]))
            print(line, flush=True)


def run_ms(model, repeat, *flags):
    """The executor's median time, with no scheduler or network."""
    report = sennit("run", model, "--repeat", repeat, *flags).stdout
    return float(re.search(r"median ([\d.]+) ms", report)[1])


def runs_per_second(model, repeat, processes, *flags):
    """Of processes that run side by side and divide the cores."""
    flags = ["--threads", len(CORES) // processes, *flags]
    with ThreadPoolExecutor(processes) as pool:
        return sum(pool.map(lambda _: 1000 / run_ms(model, repeat, *flags), range(processes)))


def images(rows, shape=(3, 224, 224)):
    return np.random.default_rng(0).random((rows, *shape), np.float32)


def text(rows, length):
    ones = np.ones((rows, length), np.int64)
    ids = np.random.default_rng(length).integers(1000, 20000, ones.shape)
    return {"input_ids": ids, "attention_mask": ones, "token_type_ids": ones}


def round_trip(rig):
    with (
        rig.serve(networks.scale(2)) as server,
        echo_server("callback") as callback,
        echo_server("queue") as queue,
    ):
        ours = partial(rig.bench, server.address, "p50_ms")
        peers = {
            "Echo, gRPC's callback API": partial(rig.bench, callback, "p50_ms"),
            "Echo, one thread on a completion queue": partial(rig.bench, queue, "p50_ms"),
        }
        rig.report("A trivial model's median round trip", "ms", ours, peers, min)


def latency(rig):
    model = rig.model("resnet50")
    with rig.serve(model.read_bytes()) as server:
        ours = partial(rig.bench, server.address, "p50_ms")
        rig.report("ResNet-50, one client", "ms", ours, {"In-process": partial(run_ms, model, 50)})


def throughput(rig):
    model = rig.model("resnet50")

    def in_process(processes, rows):
        flags = rig.input_flags({"input": images(rows)})
        return rows * runs_per_second(model, max(3, 48 // (rows * processes)), processes, *flags)

    share = max(1, CLIENTS // len(CORES))
    peers = {
        f"In-process, {processes} at a time, batch {rows}": partial(in_process, processes, rows)
        for processes, rows in [(len(CORES), 1), (len(CORES), share)]
    }
    with rig.serve(model.read_bytes()) as server:
        rig.report(
            f"ResNet-50, {CLIENTS} clients", "/s", partial(rig.goodput, server.address), peers
        )


def mixed_lengths(rig):
    model = rig.model("minilm")

    def text_flags(rows, length):
        return rig.input_flags(text(rows, length))

    def in_process(rows):
        return rows * statistics.harmonic_mean(
            runs_per_second(model, 1600 // (rows * length), len(CORES), *text_flags(rows, length))
            for length in LENGTHS
        )

    # Nothing is padded, so a batch is at most the clients that have the same length in flight.
    peers = {
        f"In-process, {len(CORES)} at a time, batch {rows}": partial(in_process, rows)
        for rows in [1, CLIENTS // len(LENGTHS)]
    }
    requests = [flag for length in LENGTHS for flag in text_flags(1, length)]
    with rig.serve(model.read_bytes()) as server:
        title = f"MiniLM, {LENGTHS[0]} to {LENGTHS[-1]} tokens, {CLIENTS} clients"
        rig.report(title, "/s", partial(rig.goodput, server.address, *requests), peers)


def partitions(rig):
    model = rig.model("resnet50").read_bytes()
    with (
        rig.serve(model, "--workers", 2, "--threads", 2, "--partitions", 2) as two,
        rig.serve(model, "--workers", 1, "--threads", 1) as one,
    ):
        assert len(two.explain("m")["partitions"]) == 2
        peers = {"One thread": partial(rig.goodput, one.address)}
        title = f"ResNet-50 in two partitions on two threads, {CLIENTS} clients"
        rig.report(title, "/s", partial(rig.goodput, two.address), peers)


def batch_sizes(rig):
    """What the default batch limit rests on: the rows a second that each size of batch gives."""
    for name, rows_a_round in [("resnet50", 16), ("mobilenet_v2", 64), ("minilm", 32)]:
        print(f"{name} in-process, rows a second by batch size")
        for processes in [len(CORES), 1]:
            figures = []
            for rows in [1, 4, 8, 32]:
                arrays = text(rows, 128) if name == "minilm" else {"input": images(rows)}
                flags, repeat = rig.input_flags(arrays), max(1, rows_a_round // rows)
                rate = rows * runs_per_second(rig.model(name), repeat, processes, *flags)
                figures.append(f"{rows}: {rate:.1f}")
            print(f"  {processes} at a time   ", "   ".join(figures), flush=True)


def pids(server):
    return [server.process.pid, *(worker["pid"] for worker in server.workers())]


def threads_of(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def memory_mib(processes):
    """A shared page counts once."""
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in processes)
    return sum(int(re.search(r"Pss:\s*(\d+)", text)[1]) for text in rollups) / 1024


def watch_rates(server, seconds):
    """Good answers and refusals a second, from the end of one batch to the end of a later one."""

    def after_batch():
        before = server.metrics()[SUCCESSES]
        wait_for(lambda: server.metrics()[SUCCESSES] > before)
        now, metrics = time.monotonic(), server.metrics()
        return np.array([now, metrics[SUCCESSES], metrics[REFUSALS]])

    start = after_batch()
    time.sleep(seconds)
    elapsed, *counts = after_batch() - start
    return np.array(counts) / elapsed


@contextlib.contextmanager
def on_two_cores(rig):
    """ResNet-50, with the worker on one core, and the front end and our children on another."""
    with rig.serve(rig.model("resnet50").read_bytes(), "--workers", 1, "--threads", 1) as server:
        for pid, core in zip(pids(server), CORES[:2], strict=True):
            for thread in threads_of(pid):
                os.sched_setaffinity(int(thread.name), {core})
        os.sched_setaffinity(0, CORES[:1])
        try:
            yield server
        finally:
            os.sched_setaffinity(0, CORES)


@contextlib.contextmanager
def loaded(server, *flags):
    command = [SENNIT, "bench", "m", "--server", server.address, "--seconds", 600, *flags]
    with subprocess.Popen(map(str, command)) as generator:
        try:
            yield
        finally:
            generator.kill()


def overload(rig):
    """Read from the server's counters, since the client's figures include the queue's draining."""
    seconds = rig.options.seconds
    with on_two_cores(rig) as server:
        processes = pids(server)
        with loaded(server, "--clients", CLIENTS):
            watch_rates(server, 0.5)
            capacity, _ = watch_rates(server, seconds)
            memory = [memory_mib(processes)]
        with loaded(server, "--rate", 10 * capacity):
            wait_for(lambda: server.metrics()[REFUSALS])
            memory.append(memory_mib(processes))
            goodput, refused = watch_rates(server, 2 * seconds)
            memory.append(memory_mib(processes))
    print(f"ResNet-50 on one core, offered {(goodput + refused) / capacity:.1f}x its capacity")
    print(f"  Goodput {goodput:.1f}/s of {capacity:.1f}/s: {goodput / capacity:.0%}")
    print(
        f"  Memory {memory[0]:.0f} MiB at capacity, {memory[1]:.0f} MiB once the queue is full, "
        f"{memory[2]:.0f} MiB {2 * seconds:.0f} s later"
    )


def deadlines(rig):
    """Only the answers that come in time count."""
    with on_two_cores(rig) as server:
        capacity = partial(rig.goodput, server.address)
        flags = ["--rate", 10 * capacity(), "--deadline", 1]
        ours = partial(rig.bench, server.address, "goodput", *flags)
        title = "ResNet-50 on one core, offered 10x its capacity with deadlines of 1 s"
        rig.report(title, "/s", ours, {f"{CLIENTS} clients, no deadline": capacity})


def idle(rig):
    names = [f"m{index}" for index in range(10)]
    with rig.serve(rig.model("mobilenet_v2").read_bytes(), names=names) as server:
        for name in names:
            server.infer(name, output="logits", input=images(1))
        # The ids that clock_getcpuclockid(3) would give.
        clocks = [(~pid << 3) | 2 for pid in pids(server)]
        start, used = time.monotonic(), -sum(map(time.clock_gettime, clocks))
        time.sleep(10)
        used += sum(map(time.clock_gettime, clocks))
        print(f"Ten idle models: {used / (time.monotonic() - start):.2%} of a core")


def against_triton(name, rig):
    if not rig.options.triton:
        print(f"{name} against Triton: not measured, for want of --triton")
        return
    model, cores = rig.model(name), len(CORES)
    layouts = [(cores, 1, 1), (cores, 1, CLIENTS), (1, cores, CLIENTS), (1, 1, CLIENTS)]
    models = {"_".join(map(str, layout)): (model, *layout) for layout in layouts}
    with (
        rig.serve(model.read_bytes()) as server,
        triton_server(rig.options.triton, rig.new_folder(), models) as address,
    ):
        metadata = server.client.get_model_metadata("m")
        [port], [output] = metadata.inputs, metadata.outputs
        arrays = {port.name: images(1, port.shape[1:])}
        peers = {}
        for key, (_, instances, threads, rows) in models.items():
            theirs = triton.InferenceServerClient(address).infer(key, tensors(**arrays))
            ours = server.infer("m", output.name, **arrays)
            networks.assert_close(ours, theirs.as_numpy(output.name))
            label = f"Triton, {instances} instance(s) of {threads} thread(s), batches to {rows}"
            peers[label] = partial(rig.goodput, address, name=key)
        rig.report(f"{name}, {CLIENTS} clients", "/s", partial(rig.goodput, server.address), peers)


MEASUREMENTS = {
    "round-trip": round_trip,
    "latency": latency,
    "throughput": throughput,
    "mixed-lengths": mixed_lengths,
    "partitions": partitions,
    "overload": overload,
    "deadlines": deadlines,
    "idle": idle,
    "triton-lenet": partial(against_triton, "lenet"),
    "triton-mobilenet": partial(against_triton, "mobilenet_v2"),
    "batch-sizes": batch_sizes,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"all of {', '.join(MEASUREMENTS)}"
    )
    parser.add_argument(
        "--models",
        type=Path,
        default=SENNIT.parents[1] / "exported",
        help="resnet50, mobilenet_v2 and minilm, from tests/models/export.py",
    )
    parser.add_argument(
        "--triton", type=Path, help="a virtual environment with nvidia-pytriton and onnxruntime"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3, help="of load in a round")
    options = parser.parse_args()
    if unknown := set(options.names) - set(MEASUREMENTS):
        parser.error(f"no such measurement: {', '.join(sorted(unknown))}")
    # So that the servers are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names or MEASUREMENTS:
            MEASUREMENTS[name](Rig(options, Path(folder)))


if __name__ == "__main__":
    main()
