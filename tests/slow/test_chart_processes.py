"""deploy/helm's containers, as processes, with the Secrets, names and probes that it gives them."""

import base64
import json
import shutil

import networks
import numpy as np
from chart import LOCKED, PLAIN, render
from cluster import Authority, in_own_network
from containers import Machine, ready_workers
from faults import checked_load
from harness import wait_for

WORKERS = "sennit-workers.serving.svc"


class Release:
    """`secrets` are the user's own: for each name, the files by key."""

    def __init__(self, machine, values, models, secrets=None):
        self.machine = machine
        self.objects = render(values)
        self.models = models
        self.secrets = secrets or {}

    def pod(self, component):
        return self.objects["Deployment", f"sennit-{component}"]["spec"]["template"]["spec"]

    def start(self, component):
        """Its container, once it is live."""
        pod = self.pod(component)
        [spec] = pod["containers"]
        folders = {volume["name"]: self._folder(volume) for volume in pod["volumes"]}
        mounts = {mount["mountPath"]: folders[mount["name"]] for mount in spec["volumeMounts"]}
        # With no volume there, the image's own folder shows.
        mounts = {"/models": self.models} | mounts
        container = self.machine.start(
            spec["command"] + spec["args"], mounts, component == "worker"
        )
        wait_for(lambda: container.passes(spec, "livenessProbe"))
        return container

    def passes(self, container, component, probe="readinessProbe"):
        return container.passes(self.pod(component)["containers"][0], probe)

    def up(self):
        """The front end starts first, as it may in a cluster."""
        front_end = self.start("frontend")
        assert not self.passes(front_end, "frontend")
        workers = [self.start("worker") for _ in range(2)]
        wait_for(lambda: all(self.passes(worker, "worker") for worker in workers))
        self.machine.resolve(WORKERS, *workers)
        wait_for(lambda: self.passes(front_end, "frontend") and ready_workers(front_end) == 2)
        return front_end, workers

    def _folder(self, volume):
        if "secret" not in volume:
            return None if "emptyDir" in volume else self.models
        name = volume["secret"]["secretName"]
        folder = self.machine.folder / f"secret-{name}"
        if not folder.exists():
            folder.mkdir()
            for key, file in self.secrets.get(name, {}).items():
                shutil.copy(file, folder / key)
            for key, data in self.objects.get(("Secret", name), {"data": {}})["data"].items():
                (folder / key).write_bytes(base64.b64decode(data))
        return folder


def replicas(front_end):
    return len(front_end.explain("m")["partitions"][0]["workers"])


@in_own_network
def test_default_values_serve_through_a_rollout_of_the_workers(repository, tmp_path):
    networks.store(repository, "m", networks.convnet())
    with Machine(tmp_path) as machine:
        release = Release(machine, {}, repository)
        front_end, workers = release.up()
        assert "with mutual TLS" in workers[0].log
        with checked_load(front_end):
            for _ in range(2):
                workers.append(release.start("worker"))
                machine.resolve(WORKERS, *workers)
                wait_for(lambda: replicas(front_end) == 3)
                workers.pop(0).stop()
                machine.resolve(WORKERS, *workers)
                wait_for(lambda: len(front_end.workers()) == 2)
        # What the alerts on workers read: a rollout leaves nothing behind to set them off.
        metrics = front_end.metrics()
        assert [value for name, value in metrics.items() if 'state="ready"' in name] == [1, 1]
        assert [value for name, value in metrics.items() if "restarts" in name] == [0, 0]

        for worker in workers:
            worker.stop()
        wait_for(lambda: not release.passes(front_end, "frontend"))
        assert release.passes(front_end, "frontend", "livenessProbe")
        front_end.stop()


@in_own_network
def test_without_tls_a_front_end_follows_the_volume(repository, tmp_path):
    folder = repository / PLAIN["models"]["path"]
    networks.store(folder, "m", networks.scale(2))
    x = np.ones((1, 4), np.float32)
    with Machine(tmp_path) as machine:
        front_end, _ = Release(machine, PLAIN, repository).up()
        assert front_end.infer("m", x=x).tolist() == [[2] * 4]
        networks.store(folder, "m", networks.scale(3), version=2)
        wait_for(lambda: front_end.infer("m", x=x).tolist() == [[3] * 4])


@in_own_network
def test_with_every_secret_probes_pass_and_callers_need_their_credentials(repository, tmp_path):
    outer, inner = Authority(tmp_path / "outer"), Authority(tmp_path / "inner")
    keys = ["tls.crt", "tls.key", "ca.crt"]
    files = {
        "clients": [*outer.issue("server"), outer.certificate],
        "inner": [*inner.issue("workers", f"DNS:{WORKERS}"), inner.certificate],
    }
    secrets = {name: dict(zip(keys, own, strict=True)) for name, own in files.items()}
    for name in ["users", "admins"]:
        (tmp_path / name).write_text(f"token-of-{name}\n")
        secrets[name] = {"tokens": tmp_path / name}
    folder = repository / LOCKED["models"]["path"]
    folder.mkdir()
    (tmp_path / "m.onnx").write_bytes(networks.scale(2))
    np.save(tmp_path / "x.npy", np.full((1, 4), 21, np.float32))
    tls = outer.flags("--tls", "client")
    user, admin = ([*tls, "--token-file", tmp_path / name] for name in ["users", "admins"])
    deploy = ["deploy", tmp_path / "m.onnx", "--name", "m"]

    with Machine(tmp_path) as machine:
        front_end, _ = Release(machine, LOCKED, repository, secrets).up()
        assert "admin" in front_end.cli(*deploy, *user, status=1).stderr
        front_end.cli(*deploy, *admin)
        assert (folder / "m/1/model.onnx").exists()
        assert "42" in front_end.cli("infer", "m", "--input", tmp_path / "x.npy", *user).stdout
        assert "token" in front_end.cli("models", *tls, status=1).stderr
        no_certificate = ["--tls-ca", outer.certificate, "--token-file", tmp_path / "users"]
        front_end.cli("models", *no_certificate, status=3)
        assert json.loads(front_end.log.splitlines()[0])["level"]
