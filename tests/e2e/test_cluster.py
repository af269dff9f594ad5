"""Remote workers that join, leave, die and are cut off, under a load that checks every answer."""

import os
import random
import signal
import time

import grpc
import networks
import numpy as np
import onnxruntime
import pytest
from cluster import DIRECT, Cable, HostsFile, health, in_own_network, served_by
from faults import checked_load, cpu_seconds, freeze, has_ended, restarts
from harness import PENDING, SUCCESSES, TIMEOUT, wait_for
from test_memory import MIB, WIDTH, dense


@pytest.fixture
def convnet(repository):
    networks.store(repository, "m", networks.convnet())
    return repository


def states(server):
    return {worker["address"]: worker["state"] for worker in server.workers()}


def placement(server):
    """The addresses of each partition's workers."""
    partitions = server.explain("m")["partitions"]
    addresses = {worker["id"]: worker["address"] for worker in server.workers()}
    return [{addresses.get(number) for number in partition["workers"]} for partition in partitions]


def batches_on(server, worker):
    ids = [entry["id"] for entry in server.workers() if entry["address"] == worker.address]
    return sum(
        count
        for name, count in server.metrics().items()
        if name.startswith("sennit_partition_batches") and any(f'worker="{i}"' in name for i in ids)
    )


def wait_for_work_on(server, *workers):
    for worker in workers:
        before = batches_on(server, worker)
        wait_for(lambda worker=worker, before=before: batches_on(server, worker) > before)


def wait_for_answers(server):
    before = server.metrics()[SUCCESSES]
    wait_for(lambda: server.metrics()[SUCCESSES] >= before + 20)


def wait_for_readiness(server, ready):
    """All three ways to ask must come to agree."""
    with grpc.insecure_channel(server.address, DIRECT) as channel:
        asks = [
            server.client.is_server_ready,
            lambda: server.client.is_model_ready("m"),
            lambda: health(channel) == "SERVING",
        ]
        wait_for(lambda: all(ask() == ready for ask in asks))


def drain(worker):
    worker.process.terminate()
    assert worker.process.wait(TIMEOUT) == 0


def test_workers_join_and_leave_as_a_name_changes(serve, remote_worker, convnet, tmp_path):
    first = remote_worker(listen="127.0.0.2:0")
    second, third = (remote_worker(listen=f"127.0.0.{n}:{first.port}") for n in (3, 4))
    hosts = HostsFile(tmp_path)
    hosts.list(first)
    flags = ["--remote-workers", f"{hosts.NAME}:{first.port}", "--partitions", 2]
    server = serve(convnet, *flags, launcher=hosts.launcher)
    with checked_load(server):
        assert placement(server) == [{first.address}] * 2
        hosts.list(first, second)
        wait_for(lambda: [len(workers) for workers in placement(server)] == [1, 1])
        wait_for(lambda: set.union(*placement(server)) == {first.address, second.address})
        wait_for_work_on(server, first, second)

        hosts.list()
        wait_for(lambda: f"cannot look up '{hosts.NAME}'" in server.log)
        wait_for_work_on(server, first, second)

        # One stops before its address goes, and the other runs on after that.
        drain(first)
        wait_for(lambda: placement(server) == [{second.address}] * 2)
        hosts.list(third)
        wait_for(lambda: states(server) == {third.address: "ready"} and "left" in second.log)
        wait_for_work_on(server, third)
    assert server.log.count("has drained") == 2
    assert "lost worker" not in server.log


@in_own_network
def test_a_worker_with_two_addresses_counts_once(serve, remote_worker, convnet):
    worker = remote_worker("--insecure", listen="0.0.0.0:0")
    addresses = [f"127.0.0.{n}:{worker.port}" for n in (1, 2)]
    server = serve(convnet, "--remote-workers", ",".join(addresses))
    wait_for(lambda: "it is in use at another address" in server.log)
    assert list(states(server).values()) == ["ready"]
    with checked_load(server):
        wait_for_answers(server)
        assert worker.log.count("joined") == 2
        os.kill(worker.child_pid(), signal.SIGKILL)
        wait_for(lambda: "lost worker" in server.log)
        wait_for_answers(server)
    wait_for(lambda: list(states(server).values()) == ["ready"])
    assert server.log.count("lost worker") == 1


def test_a_rolling_restart_costs_no_batch(serve, remote_worker, convnet):
    workers = [remote_worker() for _ in range(3)]
    server = serve(convnet, *served_by(*workers), "--partitions", 2)
    with checked_load(server):
        for old in workers:
            drain(old)
            wait_for_answers(server)
            wait_for_work_on(server, remote_worker(listen=old.address, cache=old.cache))
    assert server.log.count("has drained") == 3
    assert restarts(server) == 0


def test_kills_of_workers_and_their_children_spoil_no_answer(serve, remote_worker, convnet):
    workers = [remote_worker() for _ in range(3)]
    server = serve(convnet, *served_by(*workers), "--partitions", 2)
    choose = random.Random(0).randrange
    with checked_load(server):
        for kill in range(20):
            position = choose(len(workers))
            victim = workers[position]
            wait_for_work_on(server, victim)
            child = victim.child_pid()
            if kill % 5 == 0:
                victim.kill()
                workers[position] = remote_worker(listen=victim.address, cache=victim.cache)
            else:
                os.kill(child, signal.SIGKILL)
            wait_for(lambda c=child, k=kill: has_ended(c) and restarts(server) == k + 1)
    assert "with 1 batch(es) running" in server.log or "with 2 batch(es) running" in server.log


def test_frozen_workers_are_routed_around_and_come_back(serve, remote_worker, convnet):
    listener, child, healthy = workers = [remote_worker() for _ in range(3)]
    server = serve(convnet, *served_by(*workers), "--partitions", 3)
    with checked_load(server):
        freeze(listener.process.pid)
        freeze(child.child_pid())
        wait_for(lambda: "was silent for 5 s" in server.log and "was frozen" in server.log)
        wait_for_work_on(server, healthy, child)
        wait_for_answers(server)
        assert states(server)[listener.address] == "unreachable"
        listener.process.send_signal(signal.SIGCONT)
        wait_for_work_on(server, listener)
    assert restarts(server) == 2


def test_a_worker_that_freezes_in_an_upload_holds_nothing_up(serve, remote_worker, repository):
    file = networks.store(repository, "m", dense(4))
    victim, healthy = remote_worker(), remote_worker()
    server = serve(repository, *served_by(victim, healthy), ready=False)
    wait_for(lambda: victim.cached_bytes() > 4 * MIB)
    freeze(victim.process.pid)
    wait_for(lambda: "lost worker" in server.log)
    wait_for_readiness(server, True)
    x = np.ones((1, WIDTH), np.float32)
    [expected] = onnxruntime.InferenceSession(file).run(None, {"x": x})
    networks.assert_close(server.infer("m", x=x), expected)
    drain(server)


@in_own_network
def test_a_network_cut_is_routed_around_and_heals(serve, remote_worker, convnet):
    near = remote_worker()
    far = remote_worker("--insecure", listen="0.0.0.0:0", launcher=["unshare", "--net"])
    cable = Cable(far.process.pid)
    far.address = f"{cable.FAR}:{far.port}"
    server = serve(convnet, *served_by(near, far), "--partitions", 2)
    with checked_load(server):
        wait_for_work_on(server, near, far)
        cable.cut()
        wait_for(lambda: placement(server) == [{near.address}] * 2)
        wait_for_answers(server)
        assert states(server)[far.address] == "unreachable"
        wait_for(lambda: "left" in far.log)
        cable.mend()
        wait_for_work_on(server, far)
    assert restarts(server) == 1


def test_a_server_is_ready_only_while_it_has_a_worker(serve, remote_worker, convnet):
    # An address of its own keeps other connections off the port meanwhile.
    gone = remote_worker(listen="127.0.0.2:0")
    drain(gone)
    server = serve(convnet, *served_by(gone), ready=False)
    wait_for(lambda: f"cannot use worker 0 at {gone.address}" in server.log)
    assert server.client.is_server_live()
    assert not server.client.is_server_ready()
    wait_for_readiness(server, False)

    worker = remote_worker(listen=gone.address)
    wait_for_readiness(server, True)
    with checked_load(server, clients=4):
        worker.kill()
        wait_for_readiness(server, False)
        wait_for(lambda: server.metrics()[PENDING] == 4)
        worker = remote_worker(listen=gone.address)
        wait_for_readiness(server, True)
        wait_for_answers(server)
    drain(worker)
    wait_for_readiness(server, False)
    drain(server)


def test_a_server_that_never_had_a_worker_stops_on_sigterm(serve, remote_worker, convnet):
    worker = remote_worker()
    freeze(worker.process.pid)
    drain(serve(convnet, *served_by(worker), ready=False))


def test_a_large_model_follows_the_memory_that_there_is(serve, remote_worker, repository):
    oracle = onnxruntime.InferenceSession(networks.store(repository, "m", dense(6)))
    random = np.random.default_rng(0)
    inputs = [random.standard_normal((rows, WIDTH), np.float32) for rows in range(1, 5)]
    cases = [(x, oracle.run(None, {"x": x})[0]) for x in inputs]

    def start(memory, host):
        return remote_worker("--worker-memory", memory, listen=f"{host}:{port}")

    first = remote_worker("--worker-memory", "72M", listen="127.0.0.2:0")
    port = first.port
    absent = [start("72M", host) for host in ("127.0.0.3", "127.0.0.4")]
    for worker in absent:
        drain(worker)
    server = serve(repository, *served_by(first, *absent))
    shortage = "needs 112.0 MiB, which takes 2 empty worker(s) of 72.0 MiB; the server has 1,"
    assert shortage in server.cli("models").stdout

    second = start("72M", "127.0.0.3")
    wait_for_readiness(server, True)
    assert sorted(map(sorted, placement(server))) == [[first.address], [second.address]]
    with checked_load(server, cases):
        second.kill()
        wait_for(lambda: f"'m' cannot run: the model {shortage}" in server.log)
        wait_for_readiness(server, False)
        # No half fits on either of these, so the model is cut again.
        small = [start("52M", host) for host in ("127.0.0.3", "127.0.0.4")]
        wait_for_work_on(server, first, *small)
        assert len(placement(server)) == 3
        wait_for_answers(server)


def test_a_server_rests_while_a_model_fits_on_no_worker(serve, remote_worker, repository):
    networks.store(repository, "m", dense(1))
    small = [remote_worker("--worker-memory", "8M", "--backend", b) for b in ("cpu", "opencl")]
    large = remote_worker(listen="127.0.0.2:0")
    server = serve(repository, *served_by(*small, large))
    wait_for(lambda: list(states(server).values()) == ["ready"] * 3)
    wait_for_readiness(server, True)
    drain(large)
    wait_for(lambda: "'m' cannot run" in server.log)
    busy, warnings = cpu_seconds(server.process.pid), server.log.count("'m'")
    time.sleep(1)
    assert cpu_seconds(server.process.pid) - busy < 0.1
    assert server.log.count("'m'") == warnings
