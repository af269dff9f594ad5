"""Measures a server's throughput on a large machine: on its GPU, and over workers and partitions.

    python tests/bench/serving_scale.py --models build/exported device workers partitions

Load comes from several `sennit bench` processes on this machine, each with its own connection.
Rates are read from the server's counters while the load is steady. The cores that each side keeps
busy show what bounds a rate.
"""

import contextlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import PENDING, SUCCESSES, wait_for
from serving_rig import (
    CORES,
    cpu_seconds,
    loaded,
    measure,
    options_parser,
    pids,
    runs_per_second,
    steady_rates,
)

ROWS = 'nv_inference_count{model="m",version="1"}'
RUNS = 'nv_inference_exec_count{model="m",version="1"}'
DEVICE_MODELS = [
    ("resnet50", "f32"),
    ("resnet50", "f16"),
    ("mobilenet_v2", "f32"),
    ("minilm", "f32"),
]
# Connections, the clients on each, and the rows in a request.
DEVICE_LOADS = [(8, 16, 1), (8, 1, 32)]
CLIENTS_A_CORE = 4


def rows_per_second(rig, server, connections, clients, *flags):
    """And an account of them."""
    front_end, *workers = pids(server)
    # What an earlier load left behind would count as warming up.
    wait_for(lambda: server.metrics()[PENDING] == 0)
    warm = server.metrics()[SUCCESSES] + 2 * connections * clients
    with contextlib.ExitStack() as stack:
        generators = [
            stack.enter_context(loaded(server, "--clients", clients, *flags)).pid
            for _ in range(connections)
        ]

        def counters():
            metrics = server.metrics()
            sides = [workers, [front_end], generators]
            return metrics[ROWS], metrics[RUNS], *map(cpu_seconds, sides)

        wait_for(lambda: server.metrics()[SUCCESSES] >= warm)
        # The workers are still planning for new sizes of batch.
        time.sleep(rig.options.seconds / 2)
        rows, runs, *cores = steady_rates(counters, rig.options.seconds)
    busy = "workers {:.1f}, front end {:.1f}, clients {:.1f}".format(*cores)
    return rows, f"{rows:9.1f} rows/s in batches of {rows / runs:5.1f}; cores: {busy}"


def device(rig):
    """Host to host: gRPC, shared memory and both transfers are included."""
    with contextlib.ExitStack() as stack:

        def start(name, precision):
            flags = ["--workers", 1, "--precision", precision]
            model = rig.model(name).read_bytes()
            server = stack.enter_context(rig.serve(model, *flags, backend="opencl"))
            [partition] = server.explain("m")["partitions"]
            assert partition["backend"].startswith("opencl"), partition["backend"]
            # A new size of batch may need a new program.
            sizes = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96]
            inputs = [flag for rows in sizes for flag in rig.usual_input_flags(name, rows)]
            server.cli("bench", "m", *inputs, "--seconds", 0.01)
            return server

        # The driver compiles slowly, so the servers start together.
        with ThreadPoolExecutor(len(DEVICE_MODELS)) as pool:
            servers = list(pool.map(start, *zip(*DEVICE_MODELS, strict=True)))
        for (name, precision), server in zip(DEVICE_MODELS, servers, strict=True):
            print(f"{name} in {precision} on the device")
            for connections, clients, rows in DEVICE_LOADS:
                flags = rig.usual_input_flags(name, rows)
                _, account = rows_per_second(rig, server, connections, clients, *flags)
                print(
                    f"  {connections * clients:3} clients, {rows:2} rows each {account}", flush=True
                )


def on_cores(rig, cores, *flags, partitions=1):
    """ResNet-50's rate and its account, with clients enough for that many cores."""
    flags = ["--threads", cores, "--partitions", partitions, *flags]
    with rig.serve(rig.model("resnet50").read_bytes(), *flags) as server:
        assert len(server.explain("m")["partitions"]) == partitions
        connections = min(cores, 4)
        return rows_per_second(rig, server, connections, CLIENTS_A_CORE * cores // connections)


def workers(rig):
    """As many separate processes show how far the machine itself scales."""
    print(f"ResNet-50 on workers of one thread, {CLIENTS_A_CORE} clients for each")
    rates = []
    for count in (count for count in [1, 2, 4, 8, 16] if count <= len(CORES)):
        rate, account = on_cores(rig, count, "--workers", count)
        rates.append(rate)
        alone = runs_per_second(rig.model("resnet50"), 15, count, cores=count)
        print(f"  {count:2}: {rate / rates[0]:5.2f}x {account}; in-process {alone:.1f}", flush=True)
    rate, account = on_cores(rig, len(CORES))
    print(f"  Default flags: {rate / rates[0]:.2f}x {account}", flush=True)


def partitions(rig):
    print("ResNet-50 in partitions, with a worker of one thread for each")
    rates = []
    for count in range(1, min(4, len(CORES)) + 1):
        rate, account = on_cores(rig, count, "--workers", count, partitions=count)
        rates.append(rate)
        print(f"  {count:2}: {rate / rates[0]:5.2f}x {account}", flush=True)


MEASUREMENTS = {"device": device, "workers": workers, "partitions": partitions}

if __name__ == "__main__":
    measure(options_parser(__doc__, MEASUREMENTS, seconds=3), MEASUREMENTS)
