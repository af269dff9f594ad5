"""A config's `response_cache` and `model_warmup`."""

import networks
import numpy as np
import pytest
from batching import stopped_workers
from conftest import servers
from harness import wait_for
from networks import port
from onnx import helper

CACHED = "response_cache { enable: true }"
X = np.arange(8, dtype=np.float32).reshape(2, 4)
LOOKUP = networks.model(
    [helper.make_node("Gather", ["table", "ids"], ["y"])],
    [port("ids", ["batch", "length"], "int64")],
    [port("y", ["batch", "length"])],
    table=np.arange(10),
)
FILES = {"good": np.int64([1, 2, 9]), "short": np.int64([1, 2]), "wild": np.int64([1, 2, 77])}


def sample(data, dims="[3]", more="batch_size: 2", key="ids"):
    value = f"data_type: TYPE_INT64 dims: {dims} {data}"
    return f'model_warmup {{ name: "s" {more} inputs {{ key: "{key}" value {{ {value} }} }} }}\n'


WARM = (
    sample("zero_data: true", more="batch_size: 4 count: 3")
    + sample("random_data: true", dims="[500]")
    + sample('input_data_file: "good"')
    + sample('input_data_file: "wild"', more="batch_size: 0")
)
FAILING = {
    "wild": (sample('input_data_file: "wild"'), "77"),
    "short": (sample('input_data_file: "short"'), 'input_data_file "short"'),
    "absent": (sample('input_data_file: "absent"'), "warmup/absent"),
    "outside": (sample('input_data_file: "../../warm/warmup/good"'), "inside the model's folder"),
    "no_data": (sample(""), "needs zero_data"),
    "free_axis": (sample("zero_data: true", dims="[-1]"), "write a size for each -1"),
    "huge": (sample("zero_data: true", dims="[100000000000]"), "--max-request-memory"),
    "endless": (sample("zero_data: true", more="batch_size: 1 count: 4000000000"), "the most is"),
    "large_batch": (sample("zero_data: true", more="batch_size: 5"), "must be <= 4"),
    "misnamed": (sample("zero_data: true", key="id"), "unknown input 'id'"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name, factor in {"exact": 2, "other": 3, "bounded": 2, "reloaded": 2}.items():
        networks.store(folder, name, networks.scale(factor, shape=["batch", "width"]))
        (folder / name / "config.pbtxt").write_text(CACHED)
    samples = {name: case[0] for name, case in FAILING.items()} | {"warm": WARM + CACHED}
    for name, config in samples.items():
        networks.store(folder, name, LOOKUP)
        (folder / name / "config.pbtxt").write_text(f"max_batch_size: 4\n{config}")
        (folder / name / "warmup").mkdir()
        for file, ids in FILES.items():
            ids.tofile(folder / name / "warmup" / file)
    with servers(tmp_path_factory) as start:
        yield start(folder, "--workers", 2, "--response-cache-size", "1M")


def hits(server, name):
    return (
        server.client.get_inference_statistics(name).model_stats[0].inference_stats.cache_hit.count
    )


def is_hit(server, name, x, factor=2):
    before = hits(server, name)
    np.testing.assert_array_equal(server.infer(name, x=x), factor * x, strict=True)
    return hits(server, name) > before


def test_only_the_same_inputs_to_the_same_model_hit(server):
    assert not is_hit(server, "exact", X)
    with stopped_workers(server):
        assert is_hit(server, "exact", X)
    assert not is_hit(server, "exact", X.reshape(4, 2))
    assert not is_hit(server, "exact", np.where(X == 7, np.nextafter(X, 9), X))
    assert not is_hit(server, "other", X, factor=3)
    [totals] = server.client.get_inference_statistics("exact").model_stats
    stages = totals.inference_stats
    assert (stages.success.count, stages.cache_miss.count, totals.execution_count) == (4, 3, 3)


def test_the_least_recently_used_entry_goes_and_none_holds_shared_memory(server):
    # With its output each takes 400 KB, so two fit.
    a, b, c = (np.full((1, 50_000), value, np.float32) for value in [1, 2, 3])
    too_large = np.ones((1, 200_000), np.float32)
    requests = [a, b, a, c, a, too_large, too_large, c, b]
    outcomes = [is_hit(server, "bounded", x) for x in requests]
    assert outcomes == [False, False, True, False, True, False, False, True, False]
    wait_for(lambda: server.metrics()['sennit_transfer_pool_bytes{state="busy"}'] == 0)


def test_a_reload_drops_the_models_entries(server):
    assert [is_hit(server, "reloaded", X) for _ in range(2)] == [False, True]
    networks.store(server.repository, "reloaded", networks.scale(5, shape=["batch", "width"]))
    server.client.load_model("reloaded")
    assert [is_hit(server, "reloaded", X, factor=5) for _ in range(2)] == [False, True]


def test_samples_run_on_every_worker_and_count_as_no_requests(server):
    batches = 'sennit_partition_batches_total{model="warm"'
    assert [n for name, n in server.metrics().items() if name.startswith(batches)] == [5, 5]
    assert server.client.get_inference_statistics("warm").model_stats[0].execution_count == 0


@pytest.mark.parametrize("name", FAILING)
def test_a_sample_that_fails_fails_the_load(server, name):
    [listed] = [m for m in server.client.get_model_repository_index().models if m.name == name]
    assert listed.state == "UNAVAILABLE"
    assert "model_warmup 's'" in listed.reason
    assert FAILING[name][1] in listed.reason
