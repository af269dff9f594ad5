import contextlib
import os

import networks
import pytest
import sennit
from awaiting import Awaiting
from cluster import remote_workers
from harness import Server
from runner import Engine


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "SENNIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setitem(os.environ, "SENNIT_TUNING_DIR", str(tmp_path_factory.mktemp("tuning")))
        yield


@contextlib.contextmanager
def servers(tmp_path_factory):
    started = []

    def start(repository, *flags, ready=True, **options):
        log_file = tmp_path_factory.mktemp("log") / "server.log"
        started.append(Server(repository, log_file, *flags, **options))
        started[-1].connect(ready)
        return started[-1]

    try:
        yield start
    finally:
        for server in started:
            server.kill()
            print(server.log)


@pytest.fixture
def serve(tmp_path_factory):
    """Starts a server of the test's own: serve(repository, *flags)."""
    with servers(tmp_path_factory) as start:
        yield start


@pytest.fixture
def remote_worker(tmp_path_factory):
    """Starts a remote worker of the test's own: remote_worker(*flags)."""
    with remote_workers(tmp_path_factory) as start:
        yield start


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "repository"
    folder.mkdir()
    return folder


@pytest.fixture(scope="session")
def server(tmp_path_factory, private_cache):
    """A server that tests share, and so must not change."""
    folder = tmp_path_factory.mktemp("repository")
    networks.store(folder, "double", networks.scale(2))
    (folder / "double/labels.txt").write_bytes("\ufeffzero\r\none\r\ndeux é\r\n".encode())
    networks.store(folder, "fixed", networks.scale(1, shape=(1, 4)))
    networks.store(folder, "pair", networks.sum_and_difference())
    networks.store(folder, "echo", networks.echo_every_type())
    networks.store(folder, "convnet", networks.convnet())
    with servers(tmp_path_factory) as start:
        yield start(folder, "--workers", 2)


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    """The engine alone, with no server: engine(model, feeds, backend="cpu")."""
    with contextlib.closing(Engine(tmp_path_factory.mktemp("engine"))) as running:
        yield running


@pytest.fixture(params=[sennit.Client, Awaiting], ids=["blocking", "asyncio"])
def sdk(request):
    """Opens each of the Python SDK's clients in turn: sdk(address, **options)."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            contextlib.closing(request.param(*arguments, **options))
        )
