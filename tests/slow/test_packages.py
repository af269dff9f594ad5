"""The .deb in a clean Debian, and the image as buildah builds it. They need root.

Each server has a network of its own, so it can take the usual ports.
"""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT

OWN_NETWORK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
SNEAKER = "/usr/share/sennit/samples/sneaker.png"
AWAIT_SERVER = "for _ in $(seq 300); do {check} 2>/dev/null && break; sleep 0.2; done"
# What the makers of debian:12-slim leave out.
SLIM = [
    f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ["doc", "info", "locale", "man"]
]


def run(*command, **options):
    command = list(map(str, command))
    return subprocess.check_output(command, cwd=ROOT, text=True, timeout=3600, **options)


def serving(command, then, check="sennit health"):
    """A script that starts a server, runs `then`, and sees that SIGTERM ends it with 0."""
    return f"""
        {command} & server=$!
        {AWAIT_SERVER.format(check=check)}
        {then}
        kill $server; wait $server
    """


@pytest.fixture
def debian(tmp_path):
    """Runs a script in a minimal Debian of this machine's release, with the package in /root."""
    root = tmp_path / "debian"
    release = run("sh", "-c", ". /etc/os-release; echo $VERSION_CODENAME").strip()

    def run_script(script, launcher=()):
        return run(*launcher, ".ci/chroot", release, root, "bash", "-ec", script)

    run("scripts/package")
    run_script("apt-get update -qq")
    [package] = (ROOT / "build").glob("sennit_*.deb")
    shutil.copy(package, root / "root/sennit.deb")
    yield run_script
    shutil.rmtree(root)


def test_the_package_installs_serves_upgrades_and_keeps_models(debian):
    install = "DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends"
    debian(f"{install} /root/sennit.deb")
    debian("test -L /etc/systemd/system/multi-user.target.wants/sennit.service")

    # As systemd would start it.
    unit = debian("cat /usr/lib/systemd/system/sennit.service").splitlines()

    def setting(name):
        return " ".join(line.split("=", 1)[1] for line in unit if line.startswith(f"{name}="))

    user = setting("User")
    debian(f"install -d -o {user} /var/cache/{setting('CacheDirectory')}")
    as_user = f"setpriv --reuid {user} --regid {user} --init-groups --no-new-privs"
    service = f"{as_user} env {setting('Environment')} {setting('ExecStart')}"
    deploy = "sennit deploy /usr/share/sennit/models/lenet/1/model.onnx --name mine"
    classify = f"sennit infer lenet --input {SNEAKER} --top 1"
    assert "7  sneaker" in debian(serving(service, f"{classify}; {deploy}"), OWN_NETWORK)

    debian("dpkg --install /root/sennit.deb")
    assert "mine" in debian(serving(service, "sennit models"), OWN_NETWORK)

    debian(f"{install} systemd")
    assert debian("systemd-analyze verify sennit.service 2>&1") == ""
    debian("dpkg --purge sennit; test -f /var/lib/sennit/models/mine/1/model.onnx")
    assert "sennit" not in debian("ls -R /usr/bin /etc/default /etc/systemd /var/cache")


class Image:
    def __init__(self, folder):
        self.folder = folder
        base = folder / "base.tar"
        run("unshare", "--mount", "mmdebstrap", "-q", "--variant=minbase", *SLIM, "bookworm", base)
        container = self.buildah("from", "scratch")
        self.buildah("add", container, base, "/")
        self.buildah("commit", "--rm", container, "localhost/debian-base")

        compiler_cache = run("ccache", "--get-config", "cache_dir").strip()
        flags = ["--pull-never", "--format=docker", "--build-arg=BASE=localhost/debian-base"]
        flags += [f"--volume={compiler_cache}:/root/.cache/ccache", "--tag=sennit"]
        print(self.buildah("bud", *flags, "--file=deploy/docker/Dockerfile", "."))
        description = json.loads(self.buildah("inspect", "--type=image", "sennit"))
        self.config = description["Docker"]["config"]
        self.container = self.buildah("from", "--pull-never", "sennit")
        self.root = Path(self.buildah("mount", self.container))

    def buildah(self, *arguments, launcher=()):
        storage = ["--root", self.folder / "root", "--runroot", self.folder / "run"]
        command = ["unshare", "--mount", "buildah", "--storage-driver=vfs", *storage, *arguments]
        return run(*launcher, *command, env=os.environ | {"BUILDAH_ISOLATION": "chroot"}).strip()

    def run_read_only(self, script, user):
        """With only its volumes writable, which `buildah run` cannot arrange."""
        volumes = " ".join(volume.lstrip("/") for volume in self.config["Volumes"])
        mounts = f"""
            mount --bind -o ro {self.root} {self.root}; cd {self.root}
            mount -t proc proc proc; mount --rbind /dev dev
            for v in {volumes}; do mount -t tmpfs -o mode=$(stat -c %a $v) tmpfs $v; done
            exec chroot --userspec={user} . /usr/bin/env -i "$@"
        """
        namespaces = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
        command = [*self.config["Env"], "bash", "-ec", script]
        return run(*OWN_NETWORK, *namespaces, "sh", "-ec", mounts, "-", *command)

    @property
    def health_check(self):
        kind, command = self.config["Healthcheck"]["Test"]
        assert kind == "CMD-SHELL"
        return command


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    yield Image(folder)
    shutil.rmtree(folder)


def test_the_image_serves_the_bundled_model_to_other_machines(image):
    then = f"""
        {image.health_check}; id -u
        sennit infer lenet --server 127.0.0.2:8001 --input {SNEAKER} --top 1
    """
    script = serving(shlex.join(image.config["Cmd"]), then)
    output = image.buildah("run", image.container, "bash", "-ec", script, launcher=OWN_NETWORK)
    assert "\n65532\n" in output
    assert "7  sneaker" in output


@pytest.mark.parametrize("user", ["65532:65532", "1234:1234"])
@pytest.mark.parametrize(
    "command",
    [
        "sennit serve",
        "tritonserver --model-repository=/models",
        "sennit serve /models/lenet/1/model.onnx --name lenet",
    ],
)
def test_the_image_runs_with_a_read_only_root(image, command, user):
    then = f"touch /models/x || echo refused; sennit infer lenet --input {SNEAKER} --top 1"
    output = image.run_read_only(serving(command, then, image.health_check), user)
    assert "refused" in output
    assert "7  sneaker" in output


def test_the_image_is_under_200_megabytes(image):
    size = int(run("du", "--summarize", "--bytes", image.root).split()[0])
    print(f"{size / 1e6:.0f} MB unpacked")
    assert size < 200e6
