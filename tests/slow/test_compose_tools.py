"""deploy/compose as Compose reads it, and its monitoring in a real Prometheus."""

import json
import math
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import compose
import networks
import numpy as np
import pytest
from cluster import in_own_network
from containers import DEPLOY, NEAR, Machine, get, load
from harness import TIMEOUT, wait_for
from monitoring import ALERTS, PANEL_QUERIES, VARIABLES
from tritonclient.utils import InferenceServerException


def configured(**variables):
    """The services, as Compose understands them. It needs no engine for that."""
    command = ["docker-compose", "--file", DEPLOY / "compose/compose.yaml", "config"]
    env = {"PATH": os.environ["PATH"], "DOCKER_HOST": "unix:///nonexistent"} | variables
    result = subprocess.run(
        [*command, "--format=json"], env=env, capture_output=True, timeout=TIMEOUT, check=True
    )
    assert not result.stderr
    return json.loads(result.stdout)["services"]


def bound(service):
    """The host's file for each mount point."""
    return {v["target"]: Path(v["source"]) for v in service["volumes"] if v["type"] == "bind"}


def test_compose_accepts_it_and_the_files_it_names_exist():
    services = configured()
    files = [file for service in services.values() for file in bound(service).values()]
    build = services["frontend"]["build"]
    files.append(Path(build["context"]) / build["dockerfile"])
    assert [file for file in files if not file.is_file()] == []


def test_a_folder_can_take_the_place_of_the_models_volume(tmp_path):
    assert bound(configured()["frontend"]) == {}
    assert bound(configured(MODELS=str(tmp_path))["frontend"]) == {"/models": tmp_path}


def test_grafanas_files_lead_to_the_dashboard_and_to_prometheus():
    services = configured()
    [provider] = load("compose/grafana/dashboards.yml")["providers"]
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert bound(services["grafana"])[home] == DEPLOY / "monitoring/dashboard.json"
    assert Path(home).parent == Path(provider["options"]["path"])
    [source] = load("compose/grafana/datasource.yml")["datasources"]
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"


def start_prometheus(machine):
    folder = machine.folder / "prometheus"
    folder.mkdir()
    for target, source in bound(configured()["prometheus"]).items():
        shutil.copy(source, folder / Path(target).relative_to("/etc/prometheus"))
    flags = ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
    started = machine.start(
        ["prometheus", *flags], {"/etc/prometheus": folder, "/prometheus": None}
    )
    wait_for(lambda: "is ready" in started.log)


def ask(route, **parameters):
    status, body = get(NEAR, 9090, f"/api/v1/{route}?{urlencode(parameters)}")
    assert status == 200, body
    return json.loads(body)["data"]


def with_all_chosen(query):
    for name, variable in VARIABLES.items():
        query = query.replace(f"${name}", variable["allValue"])
    return query.replace("$__rate_interval", "1m")


def numbers(query):
    rows = ask("query", query=with_all_chosen(query))["result"]
    return [value for row in rows if math.isfinite(value := float(row["value"][1]))]


def active_alerts():
    return {alert["labels"]["alertname"] for alert in ask("alerts")["alerts"]}


@in_own_network
def test_every_panel_has_data_and_real_faults_raise_their_alerts(repository, tmp_path):
    networks.store(repository, "m", networks.scale(2))
    (repository / "m/config.pbtxt").write_text("response_cache { enable: true }")
    networks.store(repository, "m", networks.unknown_operator(), version=2)
    networks.store(repository, "broken", networks.unknown_operator())
    random = np.random.default_rng(0)
    with Machine(tmp_path) as machine:
        front_end, workers = compose.up(machine, repository)
        start_prometheus(machine)

        def has_rates_after_more_requests():
            front_end.infer("m", x=random.random((1, 4), np.float32))
            with pytest.raises(InferenceServerException):
                front_end.infer("m", x=np.ones((1, 5), np.float32))
            return any(numbers("rate(sennit_partition_batches_total[1m])"))

        wait_for(has_rates_after_more_requests)
        assert [query for query in PANEL_QUERIES if not numbers(query)] == []
        # Front ends, ready workers and models that are not ready.
        assert [numbers(query) for query in PANEL_QUERIES[:3]] == [[1], [2], [1]]
        series, label = re.fullmatch(
            r"label_values\((.*), (\w+)\)", VARIABLES["model"]["query"]
        ).groups()
        assert ask(f"label/{label}/values", **{"match[]": with_all_chosen(series)}) == [
            "broken",
            "m",
        ]

        [group] = ask("rules")["groups"]
        assert [rule["name"] for rule in group["rules"]] == list(ALERTS)
        wait_for(lambda: active_alerts() == {"SennitModelNotReady", "SennitModelLoadFailed"})
        for worker in workers:
            worker.kill()
        wait_for(lambda: active_alerts() >= {"SennitNoWorker", "SennitWorkerDown"})
        front_end.kill()
        wait_for(lambda: active_alerts() == {"SennitDown", "SennitFrontEndDown"})
        assert {rule["health"] for rule in ask("rules")["groups"][0]["rules"]} == {"ok"}
