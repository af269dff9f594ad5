"""Renders deploy/helm."""

import json
import os
import subprocess

import yaml
from containers import DEPLOY
from harness import TIMEOUT

CHART = DEPLOY / "helm"
# Between them these take every branch of the templates.
VOLUME = {"volume": {"persistentVolumeClaim": {"claimName": "models"}}, "path": "live #1"}
LOCKED = {
    "models": VOLUME | {"controlMode": "auto"},
    "auth": {"tokenSecret": "users", "adminTokenSecret": "admins"},
    "tls": {"secret": "clients", "mutual": True},
    "workerTls": {"secret": "inner"},
    "frontend": {"replicas": 1, "extraArgs": ["--log-format=json"]},
    "worker": {"extraArgs": ["--threads", "1"]},
}
PLAIN = {
    "models": VOLUME,
    "workerTls": {"enabled": False},
    "networkPolicy": {"enabled": False},
    "frontend": {"disruptionBudget": {"enabled": False}, "extraArgs": ["--poll-interval=1"]},
}
POD = {
    "autoscaling": {"enabled": True},
    "disruptionBudget": {"maxUnavailable": "25%"},
    "extraVolumes": [{"name": "tuning", "configMap": {"name": "tuning"}}],
    "extraVolumeMounts": [{"name": "tuning", "mountPath": "/tuning"}],
    "podAnnotations": {"note": 'a: "b"\n# c'},
    "podLabels": {"team": "007", "app.kubernetes.io/component": "other"},
    "nodeSelector": {"pool": "1"},
    "tolerations": [{"key": "gpu", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {}},
    "priorityClassName": "high",
    "runtimeClassName": "gpu",
    "serviceAccountName": "reader",
}
FETCH = {
    "name": "fetch",
    "image": "fetcher",
    "volumeMounts": [{"name": "models", "mountPath": "/models"}],
    "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
}
LARGE = {
    "fullnameOverride": "long-" * 15,
    "image": {"repository": "registry.example:5000/sennit", "tag": "1.10"},
    "imagePullSecrets": [{"name": "registry"}],
    "models": {"volume": {"emptyDir": {}}},
    "service": {"type": "LoadBalancer", "annotations": {"internal": "true"}},
    "networkPolicy": {
        "clients": [{"ipBlock": {"cidr": "192.0.2.0/24"}}],
        "scrapers": [{"namespaceSelector": {"matchLabels": {"role": "monitoring"}}}],
    },
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "podSecurityContext": {"runAsUser": None, "runAsGroup": None},
    "frontend": POD | {"initContainers": [FETCH]},
    "worker": POD | {"minReadySeconds": 900, "resources": {"limits": {"vendor.example/gpu": 1}}},
}
VALUES = {"default": {}, "locked": LOCKED, "plain": PLAIN, "large": LARGE}


def helm(*arguments, values, kubeconfig=os.devnull, status=0):
    """What it prints, or its error."""
    result = subprocess.run(
        ["helm", *arguments, CHART, "--values=-"],
        input=json.dumps(values),
        env=os.environ | {"KUBECONFIG": str(kubeconfig)},
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr if status else result.stdout


def render(values):
    """The objects of a release "sennit" in the namespace "serving", by kind and name."""
    text = helm("template", "sennit", "--namespace=serving", values=values)
    return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(text) if o}
