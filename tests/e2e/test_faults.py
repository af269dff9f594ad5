"""Workers that are killed or frozen, and a server in the confines of a container."""

import os
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networks
import numpy as np
import pytest
from cluster import served_by
from faults import (
    OWN_PIDS,
    checked_load,
    children,
    freeze,
    has_ended,
    ready_pids,
    restarts,
    unshare,
    with_mount,
)
from harness import PENDING, TIMEOUT, tensors, wait_for
from onnx import helper
from tritonclient.utils import InferenceServerException

LONGER_THAN_FREEZING = 6
# Takes the reference backend many seconds.
SLOW_SHAPE = (1, 16, 768, 768)


@pytest.fixture
def convnet(repository):
    networks.store(repository, "m", networks.convnet())
    return repository


def test_a_hundred_kills_under_load_spoil_no_answer(serve, convnet):
    server = serve(convnet, "--workers", 4, "--partitions", 2)
    choose, killed = random.Random(0).choice, set()
    with checked_load(server):
        for _ in range(100):
            victim = choose(sorted(wait_for(lambda: ready_pids(server) - killed)))
            os.kill(victim, signal.SIGKILL)
            killed.add(victim)
    wait_for(lambda: len(ready_pids(server) - killed) == 4)
    assert restarts(server) == 100
    assert "with 1 batch(es) running" in server.log


def test_a_frozen_worker_under_load_is_replaced(serve, convnet):
    server = serve(convnet, "--workers", 2)
    victim = server.workers()[0]["pid"]
    with checked_load(server):
        freeze(victim)
        wait_for(lambda: has_ended(victim))
    wait_for(lambda: len(ready_pids(server) - {victim}) == 2)
    assert "lost worker 0 with 1 batch(es) running: the worker was frozen" in server.log
    assert restarts(server) == 1


@pytest.mark.parametrize("where", ["local", "remote"])
def test_a_request_that_hangs_workers_fails_alone(serve, remote_worker, repository, where):
    networks.store(repository, "m", networks.long_loop())
    flags = ["--max-run-time", 1, "--threads", 1]
    workers = flags if where == "local" else served_by(remote_worker(*flags))
    server = serve(repository, *workers, *networks.ENDLESS_LOOPS)
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(server.infer, "m", x=np.int64([2**62]))
        wait_for(lambda: server.metrics()[PENDING] == 1)
        assert server.infer("m", x=np.int64([3])) == -1
        with pytest.raises(InferenceServerException, match=r"INTERNAL.*--max-run-time, 1 s"):
            endless.result()


def test_a_pause_of_the_whole_server_costs_no_worker(serve, convnet):
    server = serve(convnet, "--workers", 1)
    [worker] = ready_pids(server)
    freeze(worker)
    freeze(server.process.pid)
    time.sleep(LONGER_THAN_FREEZING)
    os.kill(server.process.pid, signal.SIGCONT)
    assert ready_pids(server) == {worker}
    os.kill(worker, signal.SIGCONT)
    x, y = networks.convnet_case(0)
    networks.assert_close(server.infer("m", x=x), y)
    assert restarts(server) == 0


def test_a_request_fails_once_two_workers_are_killed_for_memory(serve, convnet, tmp_path):
    # The test plays the kernel, which counts a kill and then sends the signal.
    counters = tmp_path / "vmstat"
    counters.write_text("pgfault 7\noom_kill 0\n")
    launcher = with_mount("--bind", counters, "/proc/vmstat")
    server = serve(convnet, "--workers", 1, "--backend", "reference", launcher=launcher)
    killed = set()
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(server.infer, "m", x=np.zeros(SLOW_SHAPE, np.float32))
        wait_for(lambda: server.metrics()[PENDING] == 1)
        for memory_kills in [0, 1, 1, 2]:
            [victim] = wait_for(lambda: ready_pids(server) - killed)
            counters.write_text(f"pgfault 7\noom_kill {memory_kills}\n")
            os.kill(victim, signal.SIGKILL)
            killed.add(victim)
        with pytest.raises(InferenceServerException, match=r"4 times.*lack of memory"):
            slow.result()
    x, y = networks.convnet_case(0)
    networks.assert_close(server.infer("m", x=x), y)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_workers_do_not_outlive_their_front_end(serve, convnet, ending):
    # The kernel hangs up on a stopped orphan, unless a process of the same session adopts it.
    adopt = unshare(*OWN_PIDS)
    launcher = [*adopt, "sh", "-c", '"$@" & exec sleep 600', "sh"]
    server = serve(convnet, "--workers", 2, launcher=launcher)
    [init] = children(server.process.pid)
    [front_end] = children(init)
    idle, frozen = children(front_end)
    freeze(frozen)
    os.kill(front_end, ending)
    wait_for(lambda: has_ended(idle) and has_ended(frozen))
    assert not has_ended(init)


def test_sigterm_as_pid_1_finishes_accepted_requests(serve, convnet):
    launcher = unshare(*OWN_PIDS)
    server = serve(convnet, "--workers", 1, launcher=launcher)
    [front_end] = children(server.process.pid)
    assert re.search(r"NSpid:.*\t1\n", Path(f"/proc/{front_end}/status").read_text())
    [worker] = children(front_end)
    x, y = networks.convnet_case(0)
    freeze(worker)
    with ThreadPoolExecutor(5) as pool:
        results = [pool.submit(server.infer, "m", x=x) for _ in range(5)]
        wait_for(lambda: server.metrics()[PENDING] == 5)
        os.kill(front_end, signal.SIGTERM)
        wait_for(lambda: not server.client.is_server_ready())
        os.kill(worker, signal.SIGCONT)
        for result in results:
            networks.assert_close(result.result(), y)
    assert server.process.wait(TIMEOUT) == 0


def test_a_second_signal_ends_pid_1_at_once(serve, convnet):
    launcher = unshare(*OWN_PIDS)
    server = serve(convnet, "--workers", 1, "--backend", "reference", launcher=launcher)
    [front_end] = children(server.process.pid)
    slow = tensors(x=np.zeros(SLOW_SHAPE, np.float32))
    server.client.async_infer("m", slow, lambda result, error: None)
    wait_for(lambda: server.metrics()[PENDING] == 1)
    os.kill(front_end, signal.SIGTERM)
    wait_for(lambda: not server.client.is_server_ready())
    os.kill(front_end, signal.SIGTERM)
    assert server.process.wait(TIMEOUT) == 128 + signal.SIGTERM


def test_a_huge_tensor_crosses_partitions_with_little_dev_shm(serve, repository):
    nodes = [helper.make_node("Neg", ["x"], ["t"]), helper.make_node("Floor", ["t"], ["y"])]
    x_port, y_port = (networks.port(name, [1, "n"]) for name in "xy")
    networks.store(repository, "m", networks.model(nodes, [x_port], [y_port]))
    launcher = with_mount("-t tmpfs -o size=64m", "tmpfs", "/dev/shm")
    server = serve(repository, "--workers", 2, "--partitions", 2, launcher=launcher)
    x = np.random.default_rng(0).random((1, 2**27), np.float32)
    x *= 1000
    assert x.nbytes == 512 << 20
    y = server.infer("m", x=x)
    assert np.array_equal(y, np.floor(np.negative(x, out=x), out=x))
    work = [name for name in server.metrics() if name.startswith("sennit_partition_batches")]
    for label in ['partition="0"', 'partition="1"', 'worker="0"', 'worker="1"']:
        assert sum(label in name for name in work) == 1
