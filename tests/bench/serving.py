"""Measures what serving costs, each time as a ratio to a peer in the same run.

    python tests/bench/serving.py --models build/exported round-trip throughput

Load comes from `sennit bench`, on this machine. Sennit and its peers take turns; a figure is the
median over the rounds, and a ratio is the median of the rounds' ratios, with their range.
"""

import contextlib
import copy
import os
import re
import shutil
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

import networks
import tritonclient.grpc as triton
from harness import REFUSALS, SUCCESSES, tensors, wait_for
from serving_peers import echo_server, triton_server
from serving_rig import (
    CORES,
    cpu_seconds,
    images,
    loaded,
    measure,
    options_parser,
    pids,
    run_ms,
    runs_per_second,
    steady_rates,
    text,
)

CLIENTS = 16
LENGTHS = range(16, 129, 16)


def goodput(rig, address, *flags, name="m"):
    return rig.bench(address, "goodput", "--clients", CLIENTS, *flags, name=name)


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
        flags = rig.usual_input_flags("resnet50", rows)
        return rows * runs_per_second(model, max(3, 48 // (rows * processes)), processes, *flags)

    share = max(1, CLIENTS // len(CORES))
    peers = {
        f"In-process, {processes} at a time, batch {rows}": partial(in_process, processes, rows)
        for processes, rows in [(len(CORES), 1), (len(CORES), share), (1, CLIENTS)]
    }
    with rig.serve(model.read_bytes()) as server:
        rig.report(
            f"ResNet-50, {CLIENTS} clients", "/s", partial(goodput, rig, server.address), peers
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
        rig.report(title, "/s", partial(goodput, rig, server.address, *requests), peers)


def partitions(rig):
    model = rig.model("resnet50").read_bytes()
    with (
        rig.serve(model, "--workers", 2, "--threads", 2, "--partitions", 2) as two,
        rig.serve(model, "--workers", 1, "--threads", 1) as one,
        rig.serve(model, "--workers", 2, "--threads", 2) as replicas,
    ):
        assert len(two.explain("m")["partitions"]) == 2
        peers = {
            "One thread": partial(goodput, rig, one.address),
            "Two whole replicas": partial(goodput, rig, replicas.address),
        }
        title = f"ResNet-50 in two partitions on two threads, {CLIENTS} clients"
        rig.report(title, "/s", partial(goodput, rig, two.address), peers)


def threads_of(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def memory_mib(processes):
    """A shared page counts once."""
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in processes)
    return sum(int(re.search(r"Pss:\s*(\d+)", text)[1]) for text in rollups) / 1024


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


def overload(rig):
    """Read from the server's counters, since the client's figures include the queue's draining."""
    seconds = rig.options.seconds
    with on_two_cores(rig) as server:
        processes = pids(server)

        def counts():
            metrics = server.metrics()
            return metrics[SUCCESSES], metrics[REFUSALS]

        with loaded(server, "--clients", CLIENTS):
            wait_for(lambda: server.metrics()[SUCCESSES] > CLIENTS)
            capacity, _ = steady_rates(counts, seconds)
            memory = [memory_mib(processes)]
        with loaded(server, "--rate", 10 * capacity):
            wait_for(lambda: server.metrics()[REFUSALS])
            spells = []
            for _ in range(6):
                spells.append(steady_rates(counts, seconds))
                memory.append(memory_mib(processes))
    answered, refused = np.median(spells, axis=0)
    print(f"ResNet-50 on one core, offered {(answered + refused) / capacity:.1f}x its capacity")
    print(f"  Goodput {answered:.1f}/s of {capacity:.1f}/s: {answered / capacity:.0%}")
    print(f"  MiB at capacity, and every {seconds:g} s with a full queue:", *map(round, memory))


def deadlines(rig):
    """Only the answers that come in time count."""
    with on_two_cores(rig) as server:
        capacity = partial(goodput, rig, server.address)
        flags = ["--rate", 10 * capacity(), "--deadline", 1]
        ours = partial(rig.bench, server.address, "goodput", *flags)
        title = "ResNet-50 on one core, offered 10x its capacity with deadlines of 1 s"
        rig.report(title, "/s", ours, {f"{CLIENTS} clients, no deadline": capacity})


def idle(rig):
    names = [f"m{index}" for index in range(10)]
    with rig.serve(rig.model("mobilenet_v2").read_bytes(), names=names) as server:
        for name in names:
            server.infer(name, output="logits", input=images(1))
        processes = pids(server)
        [cores] = steady_rates(lambda: [cpu_seconds(processes)], 10)
        print(f"Ten idle models: {cores:.2%} of a core")


@contextlib.contextmanager
def reloading(server, name, cache):
    """Loads the model from scratch again and again. Gives a list of the seconds that each took."""
    stop, times = threading.Event(), []

    def reload():
        with server.new_client() as client:
            while not stop.is_set():
                for entry in cache.glob("prepared-*"):
                    shutil.rmtree(entry)
                (server.repository / name / "1/model.onnx").touch()
                start = time.monotonic()
                client.load_model(name)
                times.append(time.monotonic() - start)

    with ThreadPoolExecutor() as pool:
        reloader = pool.submit(reload)
        try:
            yield times
        finally:
            stop.set()
        reloader.result()


def reloads(rig):
    # A timing must span whole loads, which are slow while the cores are busy.
    rig.options = copy.copy(rig.options)
    rig.options.seconds *= 4
    cache = rig.new_folder()
    with rig.serve(rig.model("mobilenet_v2").read_bytes(), "--cache-dir", cache) as server:
        networks.store(server.repository, "other", rig.model("resnet50").read_bytes())
        server.client.load_model("other")
        half = goodput(rig, server.address) / 2
        loads = {
            "at half its capacity": ["--rate", half],
            f"{CLIENTS} clients": ["--clients", CLIENTS],
        }
        for load, flags in loads.items():
            calm, times = partial(rig.bench, server.address, "p99_ms", *flags), []

            def disturbed(calm=calm, times=times):
                with reloading(server, "other", cache) as spell:
                    p99 = calm()
                times += spell
                return p99

            title = f"MobileNetV2's p99, {load}, while ResNet-50 is loaded again and again"
            rig.report(title, "ms", disturbed, {"With no loads": calm})
            print(f"  {len(times)} loads, of {statistics.median(times):.2f} s at the median")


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
            peers[label] = partial(goodput, rig, address, name=key)
        rig.report(f"{name}, {CLIENTS} clients", "/s", partial(goodput, rig, server.address), peers)


MEASUREMENTS = {
    "round-trip": round_trip,
    "latency": latency,
    "throughput": throughput,
    "mixed-lengths": mixed_lengths,
    "partitions": partitions,
    "overload": overload,
    "deadlines": deadlines,
    "idle": idle,
    "reloads": reloads,
    "triton-lenet": partial(against_triton, "lenet"),
    "triton-mobilenet": partial(against_triton, "mobilenet_v2"),
}


if __name__ == "__main__":
    parser = options_parser(__doc__, MEASUREMENTS, seconds=4)
    parser.add_argument(
        "--triton", type=Path, help="a virtual environment with nvidia-pytriton and onnxruntime"
    )
    parser.add_argument("--rounds", type=int, default=3)
    measure(parser, MEASUREMENTS)
