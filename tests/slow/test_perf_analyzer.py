"""perf_analyzer, which reads a model's config and statistics as well as its answers."""

import csv
import re
import subprocess

import networks
import pytest
from conftest import servers
from harness import TIMEOUT

TENSORS = """
    max_batch_size: 8
    input { name: "x" data_type: TYPE_FP32 dims: 4 }
    output { name: "y" data_type: TYPE_FP32 dims: 4 }
"""
CONFIGS = {
    "bare": None,
    "batched": TENSORS + "dynamic_batching {}",
    "cached": TENSORS + "response_cache { enable: true }",
}
ENSEMBLE = """
    platform: "ensemble"
    ensemble_scheduling { step {
      model_name: "batched" model_version: -1
      input_map { key: "x" value: "x" } output_map { key: "y" value: "y" }
    } }
"""


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name, config in CONFIGS.items():
        networks.store(folder, name, networks.scale(2))
        if config:
            (folder / name / "config.pbtxt").write_text(config)
    networks.store(folder, "fixed", networks.scale(2, shape=(1, 4)))
    (folder / "chain/1").mkdir(parents=True)
    (folder / "chain/config.pbtxt").write_text(TENSORS + ENSEMBLE)
    with servers(tmp_path_factory) as start:
        yield start(folder, "--allow-shared-memory")


@pytest.fixture(params=["grpc", "http"])
def analyse(request, target, tmp_path):
    def run(model, *flags):
        """Gives the printed report, and the row of the CSV one."""
        address = target.address if request.param == "grpc" else target.http_address
        command = ["perf_analyzer", "-m", model, "-i", request.param, "-u", address, *flags]
        # Three short windows, however much they differ.
        command += [
            "--measurement-interval",
            400,
            "--stability-percentage",
            10**6,
            "-f",
            "report.csv",
        ]
        result = subprocess.run(
            list(map(str, command)),
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert figure(result.stdout, "Request count") > 0
        assert successes(result.stdout) > 0
        [stats] = target.client.get_inference_statistics(model).model_stats
        assert stats.inference_stats.fail.count == 0
        [row] = csv.DictReader((tmp_path / "report.csv").read_text().splitlines())
        assert float(row["Inferences/Second"]) > 0
        return result.stdout, row

    return run


def figure(report, name):
    return int(re.search(rf"{name}: (\d+)", report)[1])


def successes(report):
    """As the server counted them in the measured windows."""
    return figure(report, "Successful request count")


@pytest.mark.parametrize(
    ("model", "rows"), [("bare", 1), ("bare", 4), ("fixed", 1), ("batched", 8)]
)
def test_it_counts_rows_and_runs(analyse, model, rows):
    report, _ = analyse(model, "-b", rows)
    assert figure(report, "Inference count") == successes(report) * rows
    assert figure(report, "Execution count") == successes(report)


def test_concurrent_requests(analyse):
    _, row = analyse("batched", "--async", "--concurrency-range", 8)
    assert row["Concurrency"] == "8"


@pytest.mark.parametrize("analyse", ["grpc"], indirect=True)
def test_streaming(analyse):
    report, _ = analyse("batched", "--streaming", "--concurrency-range", 4)
    assert figure(report, "Inference count") == successes(report)


def test_shared_memory(analyse):
    report, _ = analyse("batched", "--shared-memory", "system")
    assert figure(report, "Inference count") == successes(report)


def test_it_reports_the_cache(analyse):
    report, _ = analyse("cached", "--input-data", "zero")
    assert figure(report, "Cache hit count") + figure(report, "Cache miss count") == successes(
        report
    )
    assert figure(report, "Cache miss count") <= 1


def test_it_reports_the_steps_of_an_ensemble(analyse):
    report, _ = analyse("chain")
    _, steps = report.split("Composing models")
    assert "batched" in steps
    assert figure(steps, "Inference count") == successes(steps) > 0
