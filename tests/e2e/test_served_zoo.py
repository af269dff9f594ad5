"""Other people's trained models, deployed and queried as a user would."""

import pytest
from conftest import servers
from harness import TIMEOUT, tensors
from zoo import FOLDERS, ZooCase


@pytest.fixture(scope="module", params=[1, 2, 3], ids=lambda count: f"{count}_partitions")
def zoo_server(request, tmp_path_factory):
    repository = tmp_path_factory.mktemp("repository")
    with servers(tmp_path_factory) as start:
        yield start(repository, "--workers", request.param, "--partitions", request.param)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_matches_the_stored_outputs(zoo_server, folder):
    case = ZooCase(folder)
    zoo_server.cli("deploy", case.file, "--name", folder.name)
    result = zoo_server.client.infer(folder.name, tensors(**case.inputs), client_timeout=TIMEOUT)
    case.check([result.as_numpy(name) for name in case.outputs])
