"""What the serving benchmarks share: servers, load, in-process peers and the command line."""

import argparse
import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import networks
import numpy as np
import onnx
from harness import SENNIT, Server, sennit

CORES = sorted(os.sched_getaffinity(0))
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

    def usual_input_flags(self, name, rows):
        """Exports of MiniLM differ in which inputs they have."""
        arrays = text(rows, 128) if name == "minilm" else {"input": images(rows)}
        return self.input_flags({key: arrays[key] for key in input_names(self.model(name))})

    @contextlib.contextmanager
    def serve(self, model, *flags, names=("m",), backend="cpu"):
        repository = self.new_folder()
        for name in names:
            networks.store(repository, name, model)
        server = Server(repository, repository.with_suffix(".log"), "--backend", backend, *flags)
        try:
            server.connect()
            yield server
        finally:
            server.kill()

    def bench(self, address, figure, *flags, name="m"):
        """A server's first load is not timed: in it, the workers plan for each size of batch."""
        command = ["bench", name, "--server", address, "--json", *flags, "--seconds"]
        if (address, name) not in self.warm:
            self.warm.add((address, name))
            sennit(*command, self.options.seconds)
        return json.loads(sennit(*command, self.options.seconds).stdout)[figure]

    def report(self, title, unit, ours, peers, best=max):
        """Each side is a function that measures once."""
        sides = {"Sennit": ours, **peers}
        ticks = cpu_ticks()
        rounds = np.array([[side() for side in sides.values()] for _ in range(self.options.rounds)])
        figures = np.median(rounds, axis=0)
        ticks = cpu_ticks() - ticks
        print(f"{title} (the hypervisor took {ticks[-1] / ticks.sum():.0%} of the cores)")
        for name, figure, column in zip(sides, figures, rounds.T, strict=True):
            line = f"  {name:52}{figure:10.5g} {unit}"
            if name != "Sennit":
                ratios = rounds[:, 0] / column
                line += f"  {np.median(ratios):.2f}x ({ratios.min():.2f} to {ratios.max():.2f})"
                line += "  best peer" * bool(len(peers) > 1 and figure == best(figures[1:]))
            print(line, flush=True)


def cpu_ticks():
    """The machine's time in each state. The last is time stolen from it."""
    return np.array(Path("/proc/stat").read_text().split()[1:9], np.int64)


def images(rows, shape=(3, 224, 224)):
    return np.random.default_rng(0).random((rows, *shape), np.float32)


def text(rows, length):
    ones = np.ones((rows, length), np.int64)
    ids = np.random.default_rng(length).integers(1000, 20000, ones.shape)
    return {"input_ids": ids, "attention_mask": ones, "token_type_ids": ones}


@cache
def input_names(model):
    return [value.name for value in onnx.load(model).graph.input]


def run_ms(model, repeat, *flags):
    """The executor's median time on the CPU, with no scheduler or network."""
    report = sennit("run", model, "--backend", "cpu", "--repeat", repeat, *flags).stdout
    return float(re.search(r"median ([\d.]+) ms", report)[1])


def runs_per_second(model, repeat, processes, *flags, cores=None):
    """Of processes that run side by side and divide the cores."""
    flags = ["--threads", (cores or len(CORES)) // processes, *flags]
    with ThreadPoolExecutor(processes) as pool:
        return sum(pool.map(lambda _: 1000 / run_ms(model, repeat, *flags), range(processes)))


@contextlib.contextmanager
def loaded(server, *flags):
    """Gives the process that sends the load."""
    command = [SENNIT, "bench", "m", "--server", server.address, "--seconds", 600, *flags]
    with subprocess.Popen(map(str, command)) as generator:
        try:
            yield generator
            assert generator.poll() is None, "the load ended early"
        finally:
            generator.kill()


def steady_rates(read_counters, seconds):
    """By how much each counter grows a second. A fitted line evens out the steps of batches."""
    samples, start = [], time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        samples.append([elapsed, *read_counters()])
        time.sleep(0.03)
    samples = np.array(samples)
    return np.polyfit(samples[:, 0], samples[:, 1:], 1)[0]


def pids(server):
    """The front end, and then its workers."""
    return [server.process.pid, *(worker["pid"] for worker in server.workers())]


def cpu_seconds(processes):
    # The ids that clock_getcpuclockid(3) would give.
    return sum(time.clock_gettime((~pid << 3) | 2) for pid in processes)


def options_parser(description, measurements, seconds):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"all of {', '.join(measurements)}"
    )
    parser.add_argument(
        "--models",
        type=Path,
        default=SENNIT.parents[1] / "exported",
        help="resnet50, mobilenet_v2 and minilm, from tests/models/export.py",
    )
    parser.add_argument("--seconds", type=float, default=seconds, help="of load for one timing")
    return parser


def measure(parser, measurements):
    """Runs those that the command line names."""
    options = parser.parse_args()
    if unknown := set(options.names) - set(measurements):
        parser.error(f"no such measurement: {', '.join(sorted(unknown))}")
    # So that the servers are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names or measurements:
            measurements[name](Rig(options, Path(folder)))
