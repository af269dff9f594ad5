"""Ways to confine and harm processes, and a load that checks every answer meanwhile."""

import contextlib
import os
import queue
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networks
import pytest
import tritonclient.grpc as triton
from harness import SUCCESSES, TIMEOUT, tensors, wait_for

OWN_PIDS = ["--pid", "--fork", "--kill-child", "--mount-proc"]


def unshare(*arguments):
    """A launcher that gives a command namespaces of its own."""
    launcher = ["unshare", "--user", "--map-root-user", *arguments]
    trial = subprocess.run([*launcher, "true"], capture_output=True, text=True, check=False)
    if trial.returncode != 0:
        pytest.skip(f"namespaces are not allowed here: {trial.stderr}")
    return launcher


def with_mount(options, source, target):
    script = f'mount {options} "$0" {target} && exec "$@"'
    return unshare("--mount", "sh", "-c", script, source)


def state_and_parent(pid):
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except (FileNotFoundError, ProcessLookupError):
        return "X", 0
    return state, int(parent)


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def children(parent):
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if state_and_parent(pid)[1] == parent]


def has_ended(pid):
    return state_and_parent(pid)[0] in "XZ"


def freeze(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: state_and_parent(pid)[0] == "T")


def ready_pids(server):
    return {worker["pid"] for worker in server.workers() if worker["state"] == "ready"}


def restarts(server):
    metrics = server.metrics()
    return sum(metrics[name] for name in metrics if name.startswith("sennit_worker_restarts"))


@contextlib.contextmanager
def checked_load(server, cases=None, clients=4):
    """Streams requests meanwhile. Each must get its own right answer, once.

    `cases` are pairs of an input and an output of "m", which by default is the convnet.
    """
    cases = cases or [networks.convnet_case(seed, 1 + seed % 2, 64) for seed in range(3 * clients)]
    stop = threading.Event()
    deadline = time.monotonic() + TIMEOUT

    def run_client(own_cases):
        replies, sent = queue.Queue(), 0
        with triton.InferenceServerClient(server.address) as client:
            client.start_stream(lambda result, error: replies.put((result, error)), 2 * TIMEOUT)
            while not stop.is_set() and time.monotonic() < deadline:
                x, y = own_cases[sent % len(own_cases)]
                client.async_stream_infer("m", tensors(x=x), request_id=str(sent))
                result, error = replies.get(timeout=TIMEOUT)
                assert error is None
                assert result.get_response().id == str(sent)
                networks.assert_close(result.as_numpy("y"), y)
                sent += 1
            client.stop_stream()
        assert replies.empty()
        return sent

    with ThreadPoolExecutor(clients) as pool:
        counts = [pool.submit(run_client, cases[i::clients]) for i in range(clients)]
        try:
            wait_for(lambda: server.metrics().get(SUCCESSES))
            yield
        finally:
            stop.set()
    assert sum(count.result() for count in counts) == server.metrics()[SUCCESSES]
