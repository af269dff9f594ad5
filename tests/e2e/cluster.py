"""Remote workers on free loopback ports, and certificates for them."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

from harness import SENNIT, TIMEOUT, wait_for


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


class Authority:
    """A certificate authority that keeps its files in a new folder."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self.certificate, self.key = self._make("authority")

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
