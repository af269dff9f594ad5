"""`sennit bench`."""

import contextlib
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import networks
import numpy as np
import pytest
from bench.serving_peers import echo_server
from harness import PENDING, REFUSALS, SUCCESSES, TIMEOUT, sennit, wait_for


@pytest.fixture
def own_server(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    return serve(repository, "--workers", 1)


def bench(server, *flags, **options):
    return json.loads(server.cli("bench", "m", "--json", *flags, **options).stdout)


@contextlib.contextmanager
def stalled_bench(server, *flags):
    """Starts a bench, and keeps the worker stopped meanwhile."""
    worker = server.workers()[0]["pid"]
    with ThreadPoolExecutor(1) as pool:
        figures = pool.submit(bench, server, *flags)
        wait_for(lambda: server.metrics()[SUCCESSES])
        os.kill(worker, signal.SIGSTOP)
        try:
            yield figures
        finally:
            os.kill(worker, signal.SIGCONT)


def test_a_closed_loop_agrees_with_the_server(own_server):
    with stalled_bench(own_server, "--clients", 3, "--seconds", 1.5) as outcome:
        wait_for(lambda: own_server.metrics()[PENDING] == 3)
    figures = outcome.result()
    assert figures["succeeded"] == own_server.metrics()[SUCCESSES] - 1
    assert figures["refused"] == figures["failed"] == figures["unsent"] == 0
    assert figures["seconds"] >= 1.5
    rate = pytest.approx(figures["succeeded"] / figures["seconds"], rel=0.01)
    assert figures["goodput"] == figures["throughput"] == rate
    assert 0 < figures["p50_ms"] <= figures["p90_ms"] <= figures["p99_ms"] <= figures["max_ms"]


def test_an_open_loop_counts_a_stall_in_every_request_that_it_delays(own_server):
    with stalled_bench(own_server, "--rate", 100, "--clients", 1, "--seconds", 2) as outcome:
        time.sleep(0.5)
    figures = outcome.result()
    assert figures["succeeded"] + figures["unsent"] == 200
    # Only one request was in flight, but some fifty were due.
    assert figures["p90_ms"] > 200


def test_an_open_loop_reaches_refusals(own_server):
    with stalled_bench(own_server, "--rate", 1500, "--seconds", 3) as outcome:
        wait_for(lambda: own_server.metrics()[REFUSALS])
    figures = outcome.result()
    assert figures["refused"] == own_server.metrics()[REFUSALS]
    assert figures["succeeded"] + figures["refused"] + figures["unsent"] == 4500
    assert figures["goodput"] < figures["throughput"]


def test_requests_past_their_deadline_are_late_and_not_failed(own_server):
    with stalled_bench(own_server, "--rate", 50, "--seconds", 1, "--deadline", 0.1) as outcome:
        figures = outcome.result(TIMEOUT)
    assert figures["late"] > 0
    assert figures["succeeded"] + figures["late"] + figures["unsent"] == 50


def test_failed_requests_fail_the_command_after_its_figures(own_server):
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(bench, own_server, "--rate", 20, "--seconds", 1.5, status=1)
        wait_for(lambda: own_server.metrics()[SUCCESSES])
        own_server.client.unload_model("m")
    assert outcome.result()["failed"] > 0


def test_inputs_come_from_files(own_server, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((5, 4), np.float32))
    table = own_server.cli("bench", "m", "--input", tmp_path / "x.npy", "--seconds", 0.2).stdout
    figures = dict(line.split() for line in table.splitlines())
    [statistics] = own_server.client.get_inference_statistics("m").model_stats
    assert statistics.inference_count == 5 * (int(figures["succeeded"]) + 1)


def test_sets_of_inputs_are_sent_in_turn(own_server, tmp_path):
    for rows in [1, 100]:
        np.save(tmp_path / f"{rows}.npy", np.ones((rows, 4), np.float32))
    inputs = ["--input", tmp_path / "1.npy", "--input", tmp_path / "100.npy"]
    sent = bench(own_server, *inputs, "--clients", 2, "--seconds", 0.2)["succeeded"] + 2
    [statistics] = own_server.client.get_inference_statistics("m").model_stats
    assert statistics.inference_count == (sent + 1) // 2 + sent // 2 * 100


def test_a_server_with_only_the_standard_protocol_can_be_measured():
    with echo_server("callback") as address:
        table = sennit("bench", "m", "--server", address, "--seconds", 1, "--json").stdout
    assert json.loads(table)["succeeded"] > 0


def test_mistakes_are_named(server, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(3, np.float32))
    wrong = server.cli("bench", "double", "--input", tmp_path / "x.npy", status=1)
    assert "input 'x'" in wrong.stderr and not wrong.stdout
    assert "absent" in server.cli("bench", "absent", status=1).stderr
    for flag, value in [("--rate", 0), ("--rate", "nan"), ("--seconds", "inf"), ("--clients", 0)]:
        assert flag in server.cli("bench", "double", flag, value, status=2).stderr
