"""What /metrics and the statistics call say, and what a real Prometheus makes of it."""

import http.client
import json
import re
import socket
import subprocess
from urllib.parse import urlencode, urlsplit

import networks
import numpy as np
import pytest
from conftest import servers
from harness import TIMEOUT, wait_for
from tritonclient.utils import InferenceServerException

ODD_NAME = 'a "quoted" \\ näme'
CACHED = "max_batch_size: 8 response_cache { enable: true }"
# Rows of the requests to "m". The last repeats the first, so the cache answers it.
ROWS = [1, 3, 4, 1]


def get(address, path, method="GET"):
    connection = http.client.HTTPConnection(address, timeout=TIMEOUT)
    connection.request(method, path)
    with connection.getresponse() as reply:
        return reply.status, reply.read().decode()


def scrape(server):
    return get(urlsplit(server.metrics_url).netloc, "/metrics")[1]


def ones(rows):
    return np.ones((rows, 4), np.float32)


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A server whose model "m" has had ROWS and one wrong request, and gets no more."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ["m", "busy", ODD_NAME]:
        networks.store(folder, name, networks.scale(2))
    networks.store(folder, "broken", networks.unknown_operator())
    (folder / "m/config.pbtxt").write_text(CACHED)
    with servers(tmp_path_factory) as start:
        server = start(folder, "--workers", 1)
        for rows in ROWS:
            server.infer("m", x=ones(rows))
        with pytest.raises(InferenceServerException):
            server.infer("m", x=np.ones(1, np.float32))
        # Large enough to travel in shared memory.
        server.infer(ODD_NAME, x=ones(100_000))
        yield server


def test_statistics(used):
    [stats] = used.client.get_inference_statistics("m").model_stats
    assert stats in used.client.get_inference_statistics().model_stats
    assert (stats.inference_count, stats.execution_count) == (8, 3)
    assert stats.last_inference > 0
    stages = stats.inference_stats
    counts = {"success": 4, "fail": 1, "queue": 4, "cache_hit": 1, "cache_miss": 3}
    counts |= {"compute_input": 3, "compute_infer": 3, "compute_output": 3}
    assert {field.name: tally.count for field, tally in stages.ListFields()} == counts
    assert 0 < stages.compute_infer.ns < stages.success.ns
    batches = stats.batch_stats
    assert {batch.batch_size: batch.compute_infer.count for batch in batches} == {1: 1, 3: 1, 4: 1}
    assert sum(batch.compute_infer.ns for batch in batches) == stages.compute_infer.ns


def test_tritons_metrics_agree_with_the_statistics(used):
    stages = used.client.get_inference_statistics("m").model_stats[0].inference_stats
    counters = {
        "nv_inference_request_success": 4,
        "nv_inference_count": 8,
        "nv_inference_exec_count": 3,
        "nv_cache_num_hits_per_model": 1,
        "nv_cache_num_misses_per_model": 3,
        "nv_cache_hit_duration_per_model": stages.cache_hit.ns // 1000,
        "nv_cache_miss_duration_per_model": stages.cache_miss.ns // 1000,
        "nv_inference_request_duration_us": stages.success.ns // 1000,
    }
    for stage in ["queue", "compute_input", "compute_infer", "compute_output"]:
        counters[f"nv_inference_{stage}_duration_us"] = getattr(stages, stage).ns // 1000
    metrics, types = used.metrics(), dict(re.findall(r"# TYPE (\S+) (\S+)", scrape(used)))
    labels = 'model="m",version="1"'
    for name, value in counters.items():
        assert (metrics[f"{name}{{{labels}}}"], types[name]) == (value, "counter")
    for reason, count in {"OTHER": 1, "REJECTED": 0, "CANCELED": 0, "BACKEND": 0}.items():
        assert metrics[f'nv_inference_request_failure{{{labels},reason="{reason}"}}'] == count
    assert 0 < metrics[f"nv_model_load_duration_secs{{{labels}}}"] < TIMEOUT
    assert 0 <= metrics["nv_cpu_utilization"] <= 1
    assert 0 < metrics["nv_cpu_memory_used_bytes"] < metrics["nv_cpu_memory_total_bytes"]


def test_our_own_metrics(used):
    metrics = used.metrics()
    labels = 'model="m",version="1"'
    sizes = [metrics[f'sennit_batch_size_bucket{{{labels},le="{le}"}}'] for le in [1, 2, 4, "+Inf"]]
    assert sizes == [1, 1, 3, 3]
    assert metrics[f"sennit_batch_size_sum{{{labels}}}"] == 8
    for stage in ["request", "queue"]:
        assert metrics[f"sennit_{stage}_duration_seconds_count{{{labels}}}"] == 4
    for stage in ["compute", "transfer"]:
        series = f'sennit_partition_{stage}_duration_seconds_%s{{model="m",partition="0"}}'
        assert metrics[series % "count"] == 3
        assert metrics[series % "sum"] > 0
    states = [name for name in metrics if name.startswith("sennit_worker_state") and metrics[name]]
    assert states == ['sennit_worker_state{worker="0",state="ready"}']
    pooled = [metrics[f'sennit_transfer_pool_bytes{{state="{s}"}}'] for s in ["busy", "idle"]]
    assert sum(pooled) >= ones(100_000).nbytes
    assert 'sennit_worker_pool_bytes{worker="0"}' in metrics
    assert metrics[f"sennit_model_ready{{{labels}}}"] == 1
    assert metrics['sennit_model_ready{model="broken",version="1"}'] == 0
    assert metrics['sennit_model_load_failures_total{model="broken"}'] == 1
    assert metrics['sennit_model_load_failures_total{model="m"}'] == 0


def test_callers_cannot_add_series(used):
    before = set(used.metrics())
    for number in range(5):
        for model, version in [(f"guess{number}", ""), ("busy", str(number + 2))]:
            with pytest.raises(InferenceServerException, match="NOT_FOUND"):
                used.client.infer(model, [], version)
        with pytest.raises(InferenceServerException):
            used.client.load_model(f"guess{number}")
    assert set(used.metrics()) == before


def test_a_failed_reload_is_counted_until_the_model_is_unloaded(used):
    networks.store(used.repository, "brief", networks.scale(2))
    used.client.load_model("brief")
    networks.store(used.repository, "brief", networks.unknown_operator(), version=2)
    with pytest.raises(InferenceServerException):
        used.client.load_model("brief")
    used.infer("brief", x=ones(1))
    metrics = used.metrics()
    assert metrics['sennit_model_load_failures_total{model="brief"}'] == 1
    assert metrics['sennit_model_ready{model="brief",version="1"}'] == 1
    used.client.unload_model("brief")
    assert [name for name in used.metrics() if 'model="brief"' in name] == []


def test_the_port_serves_no_models(used):
    address = urlsplit(used.metrics_url).netloc
    assert get(address, "/v2/models/m")[0] == 404
    assert get(address, "/metrics", "POST")[0] == 405
    assert get(address, "/metrics?any=query")[0] == 200


def test_promtool_faults_only_tritons_names(used):
    def complaints(text):
        command = ["promtool", "check", "metrics"]
        result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        return result.returncode, result.stderr

    text = scrape(used)
    # Triton's counters lack "_total", for one.
    assert {line[:3] for line in complaints(text)[1].splitlines()} == {"nv_"}
    assert complaints(re.sub(r"(?m)^(# \w+ )?nv_.*\n", "", text)) == (0, "")


@pytest.fixture
def query(used, tmp_path):
    """Asks a Prometheus that scrapes `used`: query(expression) -> {model: value}."""
    job = {"job_name": "s", "static_configs": [{"targets": [urlsplit(used.metrics_url).netloc]}]}
    config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def ask(expression):
        status, body = get(address, "/api/v1/query?" + urlencode({"query": expression}))
        assert status == 200, body
        rows = json.loads(body)["data"]["result"]
        return {row["metric"].get("model"): float(row["value"][1]) for row in rows}

    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command.append(f"--web.listen-address={address}")
    log = tmp_path / "log"
    with log.open("w") as output, subprocess.Popen(command, cwd=tmp_path, stderr=output) as process:
        try:
            wait_for(lambda: "is ready" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield ask
        finally:
            process.kill()


def test_prometheus_answers_dashboards_queries(used, query):
    wait_for(lambda: query("up") == {None: 1})
    assert query("nv_inference_request_success") == {"m": 4, "busy": 0, ODD_NAME: 1}
    assert query("sum by (model) (nv_inference_request_failure)")["m"] == 1
    used.infer("busy", x=ones(3))
    wait_for(lambda: query("sum by (model) (rate(nv_inference_request_success[1m]))").get("busy"))

    def ratio(above, below):
        return query(f"delta({above}[1m]) / delta({below}[1m])")["busy"]

    assert ratio("nv_inference_count", "nv_inference_exec_count") == pytest.approx(3)
    latency = used.client.get_inference_statistics("busy").model_stats[0].inference_stats.success.ns
    mean = ratio("nv_inference_request_duration_us", "nv_inference_request_success")
    assert mean == pytest.approx(latency // 1000)
    p99 = query("histogram_quantile(0.99, rate(sennit_request_duration_seconds_bucket[1m]))")[
        "busy"
    ]
    assert 0.9 * latency / 1e9 < p99 < 3 * latency / 1e9
    assert 0 < query("nv_cpu_memory_used_bytes / nv_cpu_memory_total_bytes")[None] < 1
