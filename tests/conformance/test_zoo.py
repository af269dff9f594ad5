import pytest
from zoo import FOLDERS, ZooCase


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_matches_the_stored_outputs(engine, folder, backend):
    case = ZooCase(folder)
    case.check(engine(case.file, case.inputs, backend=backend, threads=2))
