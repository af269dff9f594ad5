"""Makes requests wait together, and sees how they ran."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

from faults import freeze
from harness import TIMEOUT, tensors, wait_for


def pending(server, model):
    return server.metrics()[f'nv_inference_pending_request_count{{model="{model}",version="1"}}']


def runs(server, model):
    return server.client.get_inference_statistics(model).model_stats[0].execution_count


@contextlib.contextmanager
def stopped_workers(server):
    pids = [worker["pid"] for worker in server.workers()]
    for pid in pids:
        freeze(pid)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def infer_together(server, model, requests):
    """The results of requests that all wait before any is answered, and the runs they took."""
    before = runs(server, model)
    with ThreadPoolExecutor(len(requests)) as pool, stopped_workers(server):
        results = [
            pool.submit(server.client.infer, model, tensors(**feeds), client_timeout=TIMEOUT)
            for feeds in requests
        ]
        wait_for(lambda: pending(server, model) == len(requests))
    return [result.result() for result in results], runs(server, model) - before
