"""Many reloads under load."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networks
import numpy as np
from harness import TIMEOUT, tensors

WARM_UP = 10
# The weights are 256 KiB, so keeping 200 models in any one process would take 50 MiB.
WIDTH = 1 << 16
ONES = np.ones((1, WIDTH), np.float32)
SLACK = {"KiB": 8 << 10, "mappings": 60, "descriptors": 12, "threads": 6}


def process_tree(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(int(child) for file in lists for child in file.read_text().split())]


def resources(server):
    totals = dict.fromkeys(SLACK, 0)
    for pid in process_tree(server.process.pid):
        process = Path(f"/proc/{pid}")
        totals["KiB"] += int(re.search(r"Pss:\s*(\d+)", (process / "smaps_rollup").read_text())[1])
        totals["mappings"] += len((process / "maps").read_text().splitlines())
        totals["descriptors"] += len(list((process / "fd").iterdir()))
        totals["threads"] += len(list((process / "task").iterdir()))
    return totals


def check_reloads(serve, repository, reloads):
    def store(number):
        """In turn a new version, and new bytes for the same one."""
        model = networks.scale(np.full(WIDTH, number), shape=("batch", WIDTH))
        networks.store(repository, "m", model, version=1 + number // 2)

    def send():
        seen = []
        with server.new_client() as client:
            # The pause leaves the loads some of a small machine.
            while not done.wait(0.003):
                result = client.infer("m", tensors(x=ONES), client_timeout=TIMEOUT)
                seen.append(result.as_numpy("y")[0, -1])
        return seen

    def reload(numbers):
        for number in numbers:
            store(number)
            server.client.load_model("m")
            assert server.infer("m", x=ONES)[0, 0] == number

    store(0)
    server = serve(repository, "--workers", 2, "--backend", "cpu")
    done = threading.Event()
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(send) for _ in range(2)]
        try:
            reload(range(1, WARM_UP))
            before = resources(server)
            reload(range(WARM_UP, WARM_UP + reloads))
            after = resources(server)
        finally:
            done.set()
    print("before", before, "after", after, "requests", [len(c.result()) for c in clients])
    for seen in (client.result() for client in clients):
        assert seen == sorted(seen)
        assert len(set(seen)) > reloads / 4
    assert len(process_tree(server.process.pid)) == 3
    assert {
        kind: after[kind] - before[kind]
        for kind in SLACK
        if after[kind] - before[kind] > SLACK[kind]
    } == {}


def test_reloads_fail_no_request_and_leak_nothing(serve, repository):
    check_reloads(serve, repository, 30)
