"""The chart and the KServe runtime, given to a real API server. It has no nodes or controllers."""

import contextlib
import json
import secrets
import socket
import subprocess

import pytest
from chart import VALUES, helm
from containers import load
from harness import TIMEOUT, wait_for

# Stands in for the Prometheus Operator's own definition, and checks no fields.
ANY_FIELDS = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
SERVICE_MONITORS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": ANY_FIELDS}],
    },
}


def free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


class Kubernetes:
    def __init__(self, folder):
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"

    def commands(self):
        """Writes the credentials, and gives the commands to run in the folder."""
        clients, peers, api = free_ports(3)
        store, peer = f"http://127.0.0.1:{clients}", f"http://127.0.0.1:{peers}"
        token = secrets.token_hex()
        (self.folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", self.folder / "sa.key"], check=True)
        cluster = {"server": f"https://127.0.0.1:{api}", "certificate-authority": "apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(json.dumps(config))
        etcd = f"""etcd --data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store}
            --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}
            --initial-cluster=default={peer}"""
        server = f"""kube-apiserver --etcd-servers={store} --secure-port={api} --cert-dir=.
            --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
            --token-auth-file=tokens.csv --authorization-mode=RBAC
            --service-cluster-ip-range=10.0.0.0/24 --service-account-issuer=https://localhost
            --service-account-key-file=sa.key --service-account-signing-key-file=sa.key"""
        return etcd.split(), server.split()

    def run(self, *arguments, send=None):
        command = ["kubectl", "--kubeconfig", self.kubeconfig, "--cache-dir", self.folder / "cache"]
        return subprocess.run(
            [*command, "--warnings-as-errors", *arguments],
            input=send,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )

    def __call__(self, *arguments, send=None):
        result = self.run(*arguments, send=send)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def namespace(self, name):
        """Makes one that warns of pods below the strictest security standard. Gives its flag."""
        self("create", "namespace", name)
        self("label", "namespace", name, "pod-security.kubernetes.io/warn=restricted")
        return f"--namespace={name}"


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    cluster = Kubernetes(tmp_path_factory.mktemp("kubernetes"))
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((cluster.folder / "log").open("w"))
        for command in cluster.commands():
            process = subprocess.Popen(command, cwd=cluster.folder, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
        wait_for(lambda: process.poll() or cluster.run("get", "--raw=/readyz").returncode == 0)
        assert process.poll() is None, (cluster.folder / "log").read_text()
        cluster("apply", "--filename=-", send=json.dumps(SERVICE_MONITORS))
        cluster("wait", "--for=condition=Established", "crd", "--all")
        yield cluster


DRY_RUN = ["apply", "--dry-run=server", "--validate=strict", "--filename=-"]


@pytest.mark.parametrize("name", VALUES)
def test_it_accepts_the_chart_with_no_warning(kubectl, name):
    namespace = kubectl.namespace(name + "-values")
    kubectl(*DRY_RUN, send=helm("template", "r", namespace, values=VALUES[name]))


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("misspelt", {"worker": {"tolerations": [{"kye": "gpu"}]}}, "kye"),
        ("root", {"podSecurityContext": {"runAsUser": 0}}, "restricted"),
    ],
)
def test_those_checks_can_fail(kubectl, name, values, cause):
    manifests = helm("template", "r", kubectl.namespace(name), values=values)
    result = kubectl.run(*DRY_RUN, send=manifests)
    assert result.returncode == 1
    assert cause in result.stderr


def test_upgrades_keep_the_workers_certificate_and_change_no_immutable_field(kubectl):
    namespace = kubectl.namespace("upgraded")

    def install(values):
        flags = ["--install", namespace]
        return helm("upgrade", *flags, "sennit", values=values, kubeconfig=kubectl.kubeconfig)

    def certificates():
        return kubectl("get", namespace, "secret/sennit-worker-tls", "--output=jsonpath={.data}")

    assert "port-forward service/sennit " in install({})
    first = certificates()
    assert "tls.key" in first
    install(VALUES["large"] | {"fullnameOverride": ""})
    assert certificates() == first
    assert "--token-file" in install(VALUES["locked"])
    install(VALUES["plain"])


def test_it_accepts_the_kserve_runtimes_pod(kubectl):
    runtime = load("kserve/serving-runtime.yaml")["spec"]
    spec = {key: runtime[key] for key in ["containers", "volumes"]}
    pod = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "predictor"}}
    pod["template"] = {"spec": spec}
    kubectl(*DRY_RUN, kubectl.namespace("kserve"), send=json.dumps(pod))
