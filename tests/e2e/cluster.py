"""Remote workers, and the names, networks and certificates by which servers reach them."""

import contextlib
import functools
import os
import re
import subprocess
import sys
from pathlib import Path

from faults import unshare
from grpc_health.v1 import health_pb2, health_pb2_grpc
from harness import ROOT, SENNIT, TIMEOUT, wait_for

DIRECT = [("grpc.enable_http_proxy", 0)]


class RemoteWorker:
    """`sennit worker --listen`, with a cache folder of its own unless `cache` names one."""

    def __init__(self, folder, *flags, listen="127.0.0.1:0", cache=None, env=None, launcher=()):
        self.log_file = folder / "worker.log"
        self.cache = cache or folder / "cache"
        command = [*launcher, SENNIT, "worker", "--cache-dir", self.cache, *map(str, flags)]
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *(["--listen", listen] if listen else [])],
                stderr=log,
                env=os.environ | (env or {}),
                start_new_session=True,
            )

    def wait_until_ready(self):
        wait_for(lambda: "worker ready" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.address = re.search(r"listening on (\S+)", self.log)[1]
        self.port = int(self.address.rpartition(":")[2])

    @property
    def log(self):
        return self.log_file.read_text()

    def child_pid(self):
        """The process that computes."""
        threads = Path(f"/proc/{self.process.pid}/task")
        pids = []
        for thread in threads.iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                pids += (thread / "children").read_text().split()
        return int(pids[0]) if pids else None

    def cached_bytes(self):
        """What the cache takes on disk, unfinished files included."""
        total = 0
        for file in self.cache.iterdir():
            with contextlib.suppress(FileNotFoundError):
                total += file.stat().st_blocks * 512
        return total

    def kill(self):
        self.process.kill()
        self.process.wait(TIMEOUT)


@contextlib.contextmanager
def remote_workers(tmp_path_factory):
    started = []

    def start(*flags, **options):
        started.append(RemoteWorker(tmp_path_factory.mktemp("worker"), *flags, **options))
        started[-1].wait_until_ready()
        return started[-1]

    try:
        yield start
    finally:
        for worker in started:
            worker.kill()
            print(worker.log)


def served_by(*workers):
    """The flags of a server that has these workers and no others."""
    return ["--workers", 0, "--remote-workers", ",".join(worker.address for worker in workers)]


def health(channel):
    """The answer to the standard gRPC check, such as "SERVING"."""
    stub = health_pb2_grpc.HealthStub(channel)
    reply = stub.Check(health_pb2.HealthCheckRequest(), timeout=TIMEOUT)
    return reply.ServingStatus.Name(reply.status)


class HostsFile:
    """All that a server knows of host names, if `launcher` starts it. No DNS server is asked."""

    NAME = "workers.test"

    def __init__(self, folder):
        self.file = folder / "hosts"
        self.list()
        sources = folder / "nsswitch.conf"
        sources.write_text("hosts: files\n")
        script = 'mount --bind "$0" /etc/hosts && mount --bind "$1" /etc/nsswitch.conf && shift'
        script += ' && RESOLV_MULTI=on exec "$@"'
        self.launcher = [*unshare("--mount"), "sh", "-c", script, self.file, sources]

    def list(self, *workers):
        hosts = (worker.address.rpartition(":")[0] for worker in workers)
        self.file.write_text("".join(f"{host} {self.NAME}\n" for host in hosts))


def in_own_network(test):
    """Runs the test in a second pytest, which is root in a network with nothing but loopback."""

    @functools.wraps(test)
    def run(**fixtures):
        if "SENNIT_TEST_OWN_NETWORK" in os.environ:
            ip("link set lo up")
            return test(**fixtures)
        name = f"{sys.modules[test.__module__].__file__}::{test.__name__}"
        command = [*unshare("--net"), sys.executable, "-m", "pytest", name]
        env = os.environ | {"SENNIT_TEST_OWN_NETWORK": "1"}
        subprocess.run(command, cwd=ROOT, env=env, check=True, timeout=3 * TIMEOUT)

    return run


def ip(arguments, launcher=()):
    env = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    subprocess.run([*launcher, "ip", *arguments.split()], env=env, check=True, timeout=TIMEOUT)


class Cable:
    """A veth pair between a test that is `in_own_network` and a process in yet another."""

    NEAR, FAR = "192.0.2.1", "192.0.2.2"
    MAC, WRONG_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"

    def __init__(self, pid):
        self.inside = ["nsenter", "--net", "--target", str(pid)]
        ip(f"link add near address {self.MAC} type veth peer far address {self.MAC} netns {pid}")
        for end, address, launcher in [("near", self.NEAR, ()), ("far", self.FAR, self.inside)]:
            ip(f"address add {address}/24 dev {end}", launcher)
            ip(f"link set {end} up", launcher)
        self.mend()

    def cut(self):
        """Packets vanish, and neither side is told, as it would be if a link went down."""
        self._send_to(self.WRONG_MAC)

    def mend(self):
        self._send_to(self.MAC)

    def _send_to(self, mac):
        ip(f"neighbour replace {self.FAR} lladdr {mac} dev near nud permanent")
        ip(f"neighbour replace {self.NEAR} lladdr {mac} dev far nud permanent", self.inside)


class Authority:
    """A certificate authority that keeps its files in a new folder."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self.certificate, self.key = self._make("authority", "-addext", "keyUsage=keyCertSign")

    def issue(self, name, valid_for="DNS:localhost,IP:127.0.0.1"):
        """The files of a certificate and its key."""
        signed = ["-CA", self.certificate, "-CAkey", self.key]
        extensions = ["-addext", f"subjectAltName={valid_for}"]
        extensions += ["-addext", "basicConstraints=CA:FALSE"]
        return self._make(name, *signed, *extensions)

    def flags(self, prefix, name, **options):
        """For a worker the prefix is "--tls", and for a server "--worker-tls"."""
        certificate, key = self.issue(name, **options)
        files = {"cert": certificate, "key": key, "ca": self.certificate}
        return [f"{prefix}-{role}={file}" for role, file in files.items()]

    def _make(self, name, *arguments):
        certificate, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        command = ["openssl", "req", "-x509", "-noenc", "-newkey", "ec"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}"]
        command += ["-out", certificate, "-keyout", key, *arguments]
        subprocess.run(command, check=True, capture_output=True, timeout=TIMEOUT)
        return certificate, key
