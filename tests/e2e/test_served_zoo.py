"""Other people's trained models, deployed and queried as a user would."""

import pytest
from cluster import remote_workers, served_by
from conftest import servers
from harness import TIMEOUT, tensors
from zoo import FOLDERS, ZooCase


@pytest.fixture(scope="module", params=["local", "remote"])
def where(request):
    return request.param


@pytest.fixture(scope="module", params=[1, 2, 3], ids=lambda count: f"{count}_partitions")
def count(request):
    return request.param


@pytest.fixture(scope="module")
def zoo_server(where, count, tmp_path_factory):
    repository = tmp_path_factory.mktemp("repository")
    with remote_workers(tmp_path_factory) as start_worker, servers(tmp_path_factory) as start:
        workers = ["--workers", count]
        if where == "remote":
            workers = served_by(*(start_worker() for _ in range(count)))
        yield start(repository, *workers, "--partitions", count)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_matches_the_stored_outputs(zoo_server, count, folder):
    case = ZooCase(folder)
    zoo_server.cli("deploy", case.file, "--name", folder.name)
    partitions = zoo_server.explain(folder.name)["partitions"]
    # Control flow is one node, which is never cut.
    assert len(partitions) == min(count, sum(len(partition["nodes"]) for partition in partitions))
    result = zoo_server.client.infer(folder.name, tensors(**case.inputs), client_timeout=TIMEOUT)
    case.check([result.as_numpy(name) for name in case.outputs])
