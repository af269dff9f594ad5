"""A config's `dynamic_batching`, as a stock client sees it."""

from concurrent.futures import ThreadPoolExecutor

import networks
import numpy as np
import onnxruntime
import pytest
from batching import infer_together, pending, runs, stopped_workers
from conftest import servers
from harness import TIMEOUT, tensors, wait_for
from networks import port
from onnx import helper
from tritonclient.utils import InferenceServerException

X = np.ones((1, 4), np.float32)
HOUR = 3_600_000_000


def over_rows(*nodes, **weights):
    return networks.model(nodes, [port("x", ["n", 4])], [port("y", ["m", 4])], **weights)


# Its rows are independent, but it reads the batch size, which ends the proof.
UNPROVABLE = over_rows(
    helper.make_node("Shape", ["x"], ["rows"], end=1),
    helper.make_node("CastLike", ["rows", "x"], ["size"]),
    helper.make_node("Sign", ["size"], ["one"]),
    helper.make_node("Add", ["x", "one"], ["y"]),
)
REPEATS_ROWS = over_rows(helper.make_node("Concat", ["x", "x"], ["y"], axis=0))
DOUBLE = networks.scale(2)
MODELS = {
    "promised": (UNPROVABLE, "dynamic_batching {}"),
    "unpromised": (UNPROVABLE, ""),
    "proved": (DOUBLE, "instance_group { count: 1 }"),
    "broken_promise": (REPEATS_ROWS, "dynamic_batching { preferred_batch_size: 2 "
                       "max_queue_delay_microseconds: 300000 }"),
    "patient": (DOUBLE, f"dynamic_batching {{ preferred_batch_size: [3] "
                f"max_queue_delay_microseconds: {HOUR} }}"),
    "levels": (DOUBLE, """dynamic_batching {
        priority_levels: 2  default_priority_level: 1
        default_queue_policy { max_queue_size: 1 }
        priority_queue_policy { key: 2 value { default_timeout_microseconds: 20000 } }
    }"""),
    "ordered": (DOUBLE, "dynamic_batching { preserve_ordering: true } "
                "response_cache { enable: true }"),
    "large_preference": (DOUBLE, "dynamic_batching { preferred_batch_size: [4, 16] }"),
    "no_default": (DOUBLE, "dynamic_batching { priority_levels: 2 }"),
}  # fmt: skip


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name, (model, settings) in MODELS.items():
        networks.store(folder, name, model)
        (folder / name / "config.pbtxt").write_text(f"max_batch_size: 8\n{settings}")
    with servers(tmp_path_factory) as start:
        yield start(folder, "--workers", 1)


def random_requests(*rows):
    random = np.random.default_rng(0)
    return [{"x": random.normal(size=(count, 4)).astype(np.float32)} for count in rows]


def assert_answers(name, requests, results):
    oracle = onnxruntime.InferenceSession(MODELS[name][0])
    for feeds, result in zip(requests, results, strict=True):
        networks.assert_close(result.as_numpy("y"), oracle.run(None, feeds)[0])


def infer_at_once(server, name, requests):
    def infer(feeds):
        return server.client.infer(name, tensors(**feeds), client_timeout=TIMEOUT)

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(infer, requests))


@pytest.mark.parametrize(("name", "expected"), [("promised", 2), ("unpromised", 4), ("proved", 2)])
def test_requests_merge_on_a_proof_or_on_the_word_of_dynamic_batching(server, name, expected):
    requests = random_requests(1, 2, 3, 2)
    results, run_count = infer_together(server, name, requests)
    assert run_count == expected
    assert_answers(name, requests, results)


def test_outputs_with_other_rows_than_the_batch_are_never_divided(server):
    requests = random_requests(1, 1)
    assert_answers("broken_promise", requests, infer_at_once(server, "broken_promise", requests))


def test_requests_wait_for_a_preferred_size(server):
    requests = random_requests(*[1] * 6)
    assert_answers("patient", requests, infer_at_once(server, "patient", requests))
    [batches] = server.client.get_inference_statistics("patient").model_stats[0].batch_stats
    assert (batches.batch_size, batches.compute_infer.count) == (3, 2)


def test_each_priority_level_has_its_policy(server):
    with ThreadPoolExecutor(2) as pool, stopped_workers(server):
        accepted = []
        for count in [1, 2]:
            accepted.append(pool.submit(server.infer, "levels", x=X))
            wait_for(lambda count=count: pending(server, "levels") == count)
        for priority in [0, 1, 7]:
            with pytest.raises(InferenceServerException, match=r"UNAVAILABLE.*maximum queue size"):
                server.client.infer("levels", tensors(x=X), priority=priority)
        with pytest.raises(InferenceServerException, match=r"UNAVAILABLE.*timeout expired"):
            server.client.infer("levels", tensors(x=X), priority=2)
    for answer in accepted:
        np.testing.assert_array_equal(answer.result(), 2 * X)


def test_preserve_ordering_holds_an_answer_until_earlier_ones_have_left(server):
    server.infer("ordered", x=X)
    with ThreadPoolExecutor(2) as pool, stopped_workers(server):
        first = pool.submit(server.infer, "ordered", x=3 * X)
        wait_for(lambda: pending(server, "ordered") == 1)
        from_cache = pool.submit(server.infer, "ordered", x=X)
        with pytest.raises(InferenceServerException, match="timeout expired"):
            server.client.infer("ordered", tensors(x=5 * X), timeout=200_000)
        assert not from_cache.done()
    np.testing.assert_array_equal([first.result(), from_cache.result()], [6 * X, 2 * X])
    assert runs(server, "ordered") == 2


def test_settings_that_contradict_each_other_are_refused(server):
    reasons = {m.name: m.reason for m in server.client.get_model_repository_index().models}
    assert "preferred_batch_size has 16" in reasons["large_preference"]
    assert "default_priority_level is 0" in reasons["no_default"]
