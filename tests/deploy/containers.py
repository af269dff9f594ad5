"""Runs the commands of containers as plain processes, for a test that is `in_own_network`.

Ports, addresses and host names stay as the manifests write them. Only paths change: each is moved
into the folder that stands for its volume. No image, user, limit or read-only mount is applied.
"""

import contextlib
import http.client
import os
import re
import socket
import subprocess
from pathlib import Path

import grpc
import yaml
from cluster import DIRECT, HostsFile, health, ip
from harness import ROOT, SENNIT, TIMEOUT, Server, wait_for

DEPLOY = ROOT / "deploy"
ENVIRONMENT = {"PATH": f"{SENNIT.parent}:{os.environ['PATH']}", "HOME": "/nonexistent"}
# The test's own address, which every container but the workers shares.
NEAR = "192.0.2.1"


def load(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def relocate(word, mounts):
    """Fails if `word` gives a path that no volume holds."""
    flag, path = re.fullmatch(r"(--[\w.-]+=)?(.*)", word).groups("")
    if not path.startswith("/"):
        return word
    [target] = [target for target in mounts if Path(path).is_relative_to(target)]
    return flag + str(mounts[target] / Path(path).relative_to(target))


def get(host, port, path):
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=TIMEOUT)) as connection:
        connection.request("GET", path)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


class Container(Server):
    """The methods of `Server` work if it is a front end on the default ports."""

    address = "127.0.0.1:8001"
    metrics_url = "http://127.0.0.1:8002/metrics"

    def __init__(self, command, launcher, host, log_file):
        self.host = host
        self.log_file = log_file
        with log_file.open("w") as log:
            self.process = subprocess.Popen([*launcher, *command], stderr=log, env=ENVIRONMENT)

    @property
    def inside(self):
        return ["nsenter", "--net", "--target", str(self.process.pid)]

    def succeeds(self, command):
        assert self.process.poll() is None, self.log
        result = subprocess.run(
            [*self.inside, *command], env=ENVIRONMENT, timeout=TIMEOUT, check=False
        )
        return result.returncode == 0

    def passes(self, spec, probe):
        """Tries a probe of the Kubernetes container `spec` once, as the kubelet would."""
        assert self.process.poll() is None, self.log
        [kind] = spec[probe].keys() & {"exec", "grpc", "httpGet", "tcpSocket"}
        action = spec[probe][kind]
        if kind == "exec":
            return self.succeeds(action["command"])
        numbers = {port["name"]: port["containerPort"] for port in spec["ports"]}
        port = numbers.get(action["port"], action["port"])
        try:
            socket.create_connection((self.host, port), TIMEOUT).close()
        except ConnectionRefusedError:
            return False
        if kind == "httpGet":
            return get(self.host, port, action["path"])[0] == 200
        if kind == "grpc":
            with grpc.insecure_channel(f"{self.host}:{port}", DIRECT) as channel:
                return health(channel) == "SERVING"
        return True

    def stop(self):
        self.process.terminate()
        assert self.process.wait(TIMEOUT) == 0, self.log


class Machine(contextlib.AbstractContextManager):
    """Starts containers and gives them names. All are killed when it is left."""

    def __init__(self, folder):
        self.folder = folder
        self.hosts = HostsFile(folder)
        self.names = {}
        self.started = []
        ip(f"address add {NEAR} dev lo")

    def __exit__(self, *error):
        for container in self.started:
            container.kill()
            print(container.log)

    def start(self, command, mounts, own_address=False):
        """`mounts` gives a folder for each mount point, or None for an empty one."""
        number = len(self.started) + 10
        home = self.folder / f"container-{number}"
        home.mkdir()
        folders = {}
        for target, source in mounts.items():
            folders[target] = source or home / target.lstrip("/")
            folders[target].mkdir(parents=True, exist_ok=True)
        command = [relocate(word, folders) for word in command]
        launcher = ["unshare", "--net"] if own_address else self.hosts.launcher
        host = f"192.0.2.{number}" if own_address else NEAR
        container = Container(command, launcher, host, home / "log")
        self.started.append(container)
        if own_address:
            self._connect(container, f"veth{number}")
        return container

    def resolve(self, name, *containers):
        """From now on `name` stands for the addresses of these containers."""
        self.names[name] = [container.host for container in containers]
        lines = [f"{host} {name}\n" for name, hosts in self.names.items() for host in hosts]
        self.hosts.file.write_text("".join(lines))

    @staticmethod
    def _connect(container, link):
        pid = container.process.pid
        wait_for(lambda: os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net"))
        ip(f"link add {link} type veth peer eth0 netns {pid}")
        ip(f"address add {NEAR} peer {container.host} dev {link}")
        ip(f"link set {link} up")
        ip(f"address add {container.host} peer {NEAR} dev eth0", container.inside)
        for device in ["lo", "eth0"]:
            ip(f"link set {device} up", container.inside)


def ready_workers(front_end):
    """How many its metrics show, which need no token."""
    return sum(value for name, value in front_end.metrics().items() if 'state="ready"' in name)
