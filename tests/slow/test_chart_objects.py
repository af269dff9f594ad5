"""What deploy/helm renders and refuses, and whether its objects refer to each other."""

import re

import pytest
import yaml
from chart import LARGE, LOCKED, VALUES, helm, render
from harness import ROOT


def of_kind(objects, wanted):
    return {name: found["spec"] for (kind, name), found in objects.items() if kind == wanted}


def selected(selector, labels_by_name):
    return [name for name, labels in labels_by_name.items() if selector.items() <= labels.items()]


@pytest.mark.parametrize("name", VALUES)
def test_it_lints(name):
    helm("lint", "--strict", values=VALUES[name])


def test_the_manuals_examples_render():
    examples = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/deployment.md").read_text())
    assert examples
    for example in examples:
        render(yaml.safe_load(example))


def test_selectors_and_port_names_lead_to_the_right_pods():
    objects = render(LARGE | {"fullnameOverride": "s"})
    pods = {name: spec["template"] for name, spec in of_kind(objects, "Deployment").items()}
    labels = {name: pod["metadata"]["labels"] for name, pod in pods.items()}
    services = of_kind(objects, "Service")
    targets = {"s": "s-frontend", "s-frontends": "s-frontend", "s-workers": "s-worker"}
    for service, target in targets.items():
        assert selected(services[service]["selector"], labels) == [target]
        [container] = pods[target]["spec"]["containers"]
        offered = {(port["name"], port["containerPort"]) for port in container["ports"]}
        assert {(p["targetPort"], p["port"]) for p in services[service]["ports"]} <= offered
    assert services["s-workers"]["clusterIP"] == "None"

    policies = of_kind(objects, "NetworkPolicy")
    for name, pod in pods.items():
        budget = of_kind(objects, "PodDisruptionBudget")[name]
        assert selected(budget["selector"]["matchLabels"], labels) == [name]
        assert of_kind(objects, "HorizontalPodAutoscaler")[name]["scaleTargetRef"]["name"] == name
        # Or each upgrade would undo what the autoscaler chose.
        assert "replicas" not in objects["Deployment", name]["spec"]
        assert selected(policies[name]["podSelector"]["matchLabels"], labels) == [name]
        opened = {port["port"] for rule in policies[name]["ingress"] for port in rule["ports"]}
        assert opened == {port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]}
    [[peer]] = [rule["from"] for rule in policies["s-worker"]["ingress"]]
    assert selected(peer["podSelector"]["matchLabels"], labels) == ["s-frontend"]


def test_the_monitor_scrapes_each_front_end_once_as_the_job_sennit():
    objects = render({"serviceMonitor": {"enabled": True}})
    monitor = objects["ServiceMonitor", "sennit"]["spec"]
    [endpoint] = monitor["endpoints"]
    with_port = {
        name: objects["Service", name]["metadata"]["labels"]
        for name, spec in of_kind(objects, "Service").items()
        if endpoint["port"] in [port["name"] for port in spec["ports"]]
    }
    assert selected(monitor["selector"]["matchLabels"], with_port) == ["sennit-frontends"]
    assert with_port["sennit-frontends"][monitor["jobLabel"]] == "sennit"


@pytest.mark.parametrize(("name", "writes"), [("plain", False), ("locked", True)])
def test_pods_are_confined_and_only_an_admins_front_end_writes_models(name, writes):
    pods = {
        n: s["template"]["spec"] for n, s in of_kind(render(VALUES[name]), "Deployment").items()
    }
    for pod in pods.values():
        assert pod["enableServiceLinks"] is False
        assert pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    front_end = pods["sennit-frontend"]
    mounts = {mount["name"]: mount for mount in front_end["containers"][0]["volumeMounts"]}
    assert mounts["models"]["readOnly"] != writes
    assert ("fsGroup" in front_end["securityContext"]) == writes


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"workers": {"replicas": 3}}, "workers"),
        ({"worker": {"replica": 3}}, "replica"),
        ({"worker": {"stopDelaySeconds": 3}}, "stopDelaySeconds"),
        ({"frontend": {"replicas": -1}}, "/frontend/replicas"),
        ({"image": {"tag": 1.10}}, "/image/tag"),
        ({"models": {"controlMode": "polling"}}, "/models/controlMode"),
        ({"models": {"path": "live"}}, "needs models.volume"),
        ({"tls": {"mutual": True}}, "needs tls.secret"),
        ({"workerTls": {"enabled": False, "secret": "inner"}}, "needs workerTls.enabled"),
        ({"networkPolicy": LARGE["networkPolicy"] | {"enabled": False}}, "networkPolicy.enabled"),
        (LOCKED | {"models": {}}, "needs models.controlMode"),
        (LOCKED | {"frontend": {}}, "needs frontend.replicas=1"),
        (LOCKED | {"frontend": {"replicas": 1, "autoscaling": {"enabled": True}}}, "autoscaling"),
    ],
)
def test_wrong_values_are_refused(values, cause):
    assert cause in helm("template", values=values, status=1)
