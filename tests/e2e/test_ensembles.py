"""Models that are made of other models."""

import threading
from concurrent.futures import ThreadPoolExecutor

import networks
import numpy as np
import onnxruntime
import pytest
import tritonclient.grpc as triton
from batching import pending, stopped_workers
from conftest import servers
from harness import TIMEOUT, tensors, wait_for
from networks import port
from onnx import helper
from tritonclient.utils import InferenceServerException

X = np.float32([[1, 2, 3, 4], [8, 7, 6, 5]])
ROWS = ["batch", 4]
WEIGHTS = np.random.default_rng(0).normal(size=(4, 4))
MEMBERS = {
    "double": networks.scale(2),
    "changing": networks.scale(2),
    "leaving": networks.scale(2),
    "patient": networks.scale(2),
    "dense": networks.model(
        [helper.make_node("MatMul", ["x", "w"], ["h"]), helper.make_node("Tanh", ["h"], ["y"])],
        [port("x", ROWS)],
        [port("y", ROWS)],
        w=WEIGHTS,
    ),
    "mix": networks.model(
        [helper.make_node("Sub", ["a", "b"], ["y"]), helper.make_node("Mul", ["a", "b"], ["z"])],
        [port("a", ROWS), port("b", ROWS)],
        [port("y", ROWS), port("z", ROWS)],
    ),
    "lookup": networks.model(
        [
            helper.make_node("Cast", ["x"], ["ids"], to=7),
            helper.make_node("Gather", ["table", "ids"], ["y"]),
        ],
        [port("x", ROWS)],
        [port("y", ROWS)],
        table=np.arange(10),
    ),
    "one_row": networks.scale(5, shape=[4]),
    "integers": networks.identity(ROWS, "int32"),
    "wide": networks.identity(["batch", 5]),
}


def step(model, inputs, outputs, version=-1):
    """A map that is a string stands for {"x": ...} or {"y": ...}."""
    maps = {
        "input_map": {"x": inputs} if isinstance(inputs, str) else inputs,
        "output_map": {"y": outputs} if isinstance(outputs, str) else outputs,
    }
    pairs = [f'{f} {{ key: "{k}" value: "{v}" }}' for f, m in maps.items() for k, v in m.items()]
    return f'{{ model_name: "{model}" model_version: {version} {" ".join(pairs)} }}'


def ensemble(*steps, outputs=("y",), more=""):
    listed = ", ".join(f'{{ name: "{name}" data_type: TYPE_FP32 dims: [4] }}' for name in outputs)
    return f"""platform: "ensemble"  max_batch_size: 8  {more}
        input [{{ name: "x" data_type: TYPE_FP32 dims: [4] }}]
        output [{listed}]
        ensemble_scheduling {{ step [{", ".join(steps)}] }}"""


ENSEMBLES = {
    # Steps may be listed in any order.
    "diamond": ensemble(
        step("mix", {"a": "left", "b": "right"}, {"y": "y", "z": "product"}),
        step("double", "x", "left"),
        step("dense", "x", "right"),
        outputs=["y", "product", "left"],
    ),
    "a_nest": ensemble(step("diamond", "x", "inner"), step("double", "inner", "y")),
    "newest": ensemble(step("versions", "x", "y")),
    "pinned": ensemble(step("versions", "x", "y", version=1)),
    "unbatched_step": ensemble(step("one_row", "x", "t"), step("double", "t", "y")),
    "follower": ensemble(step("double", "x", "t"), step("changing", "t", "y")),
    "cached": ensemble(step("follower", "x", "y"), more="response_cache { enable: true }"),
    "orphan": ensemble(step("leaving", "x", "y")),
    "cached_orphan": ensemble(step("orphan", "x", "y"), more="response_cache { enable: true }"),
    "failing": ensemble(step("patient", "x", "y"), step("lookup", "x", "z"), outputs=["y", "z"]),
}
REFUSED = {
    "loop": (
        ensemble(step("double", "y", "t"), step("dense", "t", "y")),
        "cycle: step 1 (model 'double') waits for 'y', step 2 (model 'dense') waits for 't'",
    ),
    "itself": (ensemble(step("itself", "x", "y")), "'itself'"),
    "ping": (ensemble(step("pong", "x", "y")), "'pong'"),
    "pong": (ensemble(step("ping", "x", "y")), "'ping'"),
    "no_member": (ensemble(step("absent", "x", "y")), "'absent'"),
    "no_source": (ensemble(step("double", "typo", "y")), "tensor 'typo' is neither"),
    "no_output": (ensemble(step("double", "x", "t")), "tensor 'y' is neither"),
    "two_sources": (
        ensemble(step("double", "x", "y"), step("dense", "x", "y")),
        "step 2 (model 'dense'): tensor 'y' already comes from",
    ),
    "swapped_map": (
        ensemble(step("mix", {"x": "x"}, "y")),
        "key 'x', but the inputs of model 'mix' are 'a', 'b'",
    ),
    "unmapped": (ensemble(step("mix", {"a": "x"}, "y")), "no input_map has the key 'b'"),
    "wrong_type": (
        ensemble(step("double", "x", "t"), step("integers", "t", "y")),
        "output 'y' of model 'double' is FP32 [-1,4], and input 'x' of model 'integers' is INT32",
    ),
    "wrong_shape": (
        ensemble(step("wide", "x", "y")),
        "the ensemble's input is FP32 [-1,4], and input 'x' of model 'wide' is FP32 [-1,5]",
    ),
}


def store_ensemble(folder, name, config):
    (folder / name / "1").mkdir(parents=True)
    (folder / name / "config.pbtxt").write_text(config)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name, model in MEMBERS.items():
        networks.store(folder, name, model)
    for version in [1, 2]:
        networks.store(folder, "versions", networks.scale(10 * version), version)
    (folder / "versions/config.pbtxt").write_text("version_policy { all {} }")
    (folder / "patient/config.pbtxt").write_text(
        """max_batch_size: 8 dynamic_batching {
            max_queue_delay_microseconds: 3600000000  priority_levels: 2  default_priority_level: 2
            priority_queue_policy { key: 1 value { default_timeout_microseconds: 1000 } }
        }"""
    )
    (folder / "double/labels.txt").write_text("a\nb\nc\nd\n")
    for name, config in (ENSEMBLES | {name: case[0] for name, case in REFUSED.items()}).items():
        store_ensemble(folder, name, config)
    with servers(tmp_path_factory) as start:
        yield start(folder, "--workers", 1, "--response-cache-size", "1M")


def diamond_by_onnx_runtime(x):
    def run(name, **feeds):
        return onnxruntime.InferenceSession(MEMBERS[name]).run(None, feeds)

    [left], [right] = run("double", x=x), run("dense", x=x)
    y, product = run("mix", a=left, b=right)
    return {"y": y, "product": product, "left": left}


def statistics(server, name):
    return server.client.get_inference_statistics(name).model_stats[0]


def test_branches_run_side_by_side_and_count_in_their_members(server):
    names = ["diamond", "double", "dense", "mix"]
    before = [statistics(server, name).inference_count for name in names]
    with ThreadPoolExecutor(1) as pool, stopped_workers(server):
        answer = pool.submit(server.client.infer, "diamond", tensors(x=X))
        wait_for(lambda: [pending(server, name) for name in names] == [1, 1, 1, 0])
    for name, expected in diamond_by_onnx_runtime(X).items():
        networks.assert_close(answer.result().as_numpy(name), expected)
    assert [statistics(server, name).inference_count - len(X) for name in names] == before


def test_many_clients_of_a_nested_ensemble_each_get_their_own_answer(server):
    x = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda rows: server.infer("a_nest", x=rows), np.split(x, 100)))
    networks.assert_close(np.concatenate(answers), 2 * diamond_by_onnx_runtime(x)["y"])


def test_it_describes_itself_and_takes_its_members_labels(server):
    config = server.client.get_model_config("a_nest").config
    assert [step.model_name for step in config.ensemble_scheduling.step] == ["diamond", "double"]
    metadata = server.client.get_model_metadata("a_nest")
    assert (metadata.platform, metadata.inputs[0].shape) == ("ensemble", [-1, 4])
    assert server.explain("a_nest")["partitions"] == []
    outputs = [triton.InferRequestedOutput("left", class_count=1)]
    best = server.client.infer("diamond", tensors(x=X), outputs=outputs).as_numpy("left")
    assert [row[0].split(b":")[2] for row in best] == [b"d", b"a"]


def test_a_step_names_a_version_or_takes_the_newest(server):
    np.testing.assert_array_equal(server.infer("pinned", x=X), 10 * X)
    np.testing.assert_array_equal(server.infer("newest", x=X), 20 * X)


def test_a_batch_of_one_passes_through_a_model_with_no_batch_axis(server):
    np.testing.assert_array_equal(server.infer("unbatched_step", x=X[:1]), 10 * X[:1], strict=True)
    with pytest.raises(InferenceServerException, match=r"step 1 \(model 'one_row'\).*\[2,4\]"):
        server.infer("unbatched_step", x=X)


@pytest.mark.parametrize("name", REFUSED)
def test_steps_that_do_not_fit_are_refused_by_name(server, name):
    [listed] = [m for m in server.client.get_model_repository_index().models if m.name == name]
    assert listed.state == "UNAVAILABLE"
    assert REFUSED[name][1] in listed.reason


def test_a_step_that_fails_cancels_the_others(server):
    with pytest.raises(InferenceServerException, match=r"INVALID_ARGUMENT.*step 2 .*'lookup'"):
        server.infer("failing", x=100 * X)
    assert pending(server, "patient") == pending(server, "failing") == 0


def test_timeouts_deadlines_and_cancellation_reach_the_steps(server):
    with pytest.raises(InferenceServerException, match=r"UNAVAILABLE.*timeout expired"):
        server.client.infer("failing", tensors(x=X), timeout=20_000)
    with pytest.raises(InferenceServerException, match="DEADLINE_EXCEEDED"):
        server.client.infer("failing", tensors(x=X), client_timeout=0.2)
    wait_for(lambda: pending(server, "patient") == 0)
    call = server.client.async_infer("failing", tensors(x=X), lambda result, error: None)
    wait_for(lambda: pending(server, "patient") == 1)
    call.cancel()
    wait_for(lambda: pending(server, "patient") == pending(server, "failing") == 0)


def test_priority_reaches_the_steps(server):
    with pytest.raises(InferenceServerException, match=r"UNAVAILABLE.*'patient'.*timeout expired"):
        server.client.infer("failing", tensors(x=X), priority=1, client_timeout=TIMEOUT)


def test_reloading_a_member_fails_nothing_and_leaves_no_stale_answer(server):
    stop = threading.Event()

    def keep_asking():
        factors = set()
        while not stop.is_set():
            factors.add(float(server.infer("follower", x=X)[0, 0]))
        return factors

    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(keep_asking) for _ in range(2)]
        try:
            for factor in [3, 4, 5]:
                networks.store(server.repository, "changing", networks.scale(factor))
                server.client.load_model("changing")
                np.testing.assert_array_equal(server.infer("follower", x=X), 2 * factor * X)
                np.testing.assert_array_equal(server.infer("cached", x=X), 2 * factor * X)
        finally:
            stop.set()
    for client in clients:
        assert client.result() <= {4, 6, 8, 10}


def test_it_is_not_ready_while_a_member_is_unloaded(server):
    server.client.unload_model("leaving")
    try:
        assert not server.client.is_model_ready("orphan")
        wait_for(lambda: "cannot load 'orphan'" in server.log)
        assert "'leaving' is not loaded (version 1 is serving)" not in server.log
        with pytest.raises(InferenceServerException, match="leaving"):
            server.infer("orphan", x=X)
    finally:
        server.client.load_model("leaving")
    np.testing.assert_array_equal(server.infer("orphan", x=X), 2 * X)


def test_cached_answers_go_with_an_unloaded_member(server):
    for _ in range(2):
        np.testing.assert_array_equal(server.infer("cached_orphan", x=X), 2 * X)
    assert statistics(server, "cached_orphan").inference_stats.cache_hit.count == 1
    server.client.unload_model("leaving")
    try:
        with pytest.raises(InferenceServerException, match="leaving"):
            server.infer("cached_orphan", x=X)
    finally:
        server.client.load_model("leaving")


def test_cached_answers_go_with_a_member_though_the_ensemble_cannot_reload(server):
    config = server.repository / "cached/config.pbtxt"
    server.infer("cached", x=X)
    config.write_text("half {")
    try:
        networks.store(server.repository, "changing", networks.scale(7))
        server.client.load_model("changing")
        np.testing.assert_array_equal(server.infer("cached", x=X), 14 * X)
    finally:
        config.write_text(ENSEMBLES["cached"])
        networks.store(server.repository, "changing", MEMBERS["changing"])
        server.client.load_model("cached")


def test_an_accepted_request_takes_all_its_steps_during_shutdown(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    store_ensemble(repository, "twice", ensemble(step("m", "x", "t"), step("m", "t", "y")))
    server = serve(repository, "--workers", 1)
    with ThreadPoolExecutor(1) as pool, stopped_workers(server):
        answer = pool.submit(server.infer, "twice", x=X)
        wait_for(lambda: pending(server, "m") == 1)
        server.process.terminate()
        wait_for(lambda: "stopping once" in server.log)
    np.testing.assert_array_equal(answer.result(), 4 * X)
