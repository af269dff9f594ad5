"""The node tests and the zoo on the first OpenCL device, with the CPU for what that refuses."""

import os

import networks
import onnx
import pytest
from node_cases import CASES, FORMS, check_case
from zoo import FOLDERS, ZooCase

# PoCL takes up to a second to build each program, so by default one case in this many runs.
STRIDE = 1 if os.environ.get("SENNIT_TEST_ALL_NODES") else 12
# How many of those must have launched kernels on the device.
LEAST_ON_DEVICE = 900 if STRIDE == 1 else 75


def test_nodes(engine, subtests):
    on_device = set()
    for case in CASES[::STRIDE]:
        for form in FORMS:
            with subtests.test(case=case, form=form):
                check_case(engine, case, "opencl", form)
                if engine.device_use().kernels_run > 0:
                    on_device.add(case)
    print(f"{len(on_device)} of {len(CASES[::STRIDE])} cases ran on the device")
    assert len(on_device) >= LEAST_ON_DEVICE


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_zoo(engine, folder):
    case = ZooCase(folder)
    case.check(engine(case.file, case.inputs, backend="opencl", threads=2))
    use = engine.device_use()
    print(use)
    assert use.partitions <= 10
    if not case.is_quantised and not case.operators & {"If", "LSTM"}:
        assert use.kernels_run > 0
        assert use.device_flops >= 0.95 * use.flops > 0


def test_new_shapes_build_no_new_program(engine):
    """Shapes choose among a few kernels, and the first two here choose all that this range has."""
    engine.load(onnx.load_from_string(networks.convnet()), backend="opencl")
    counts = []
    for batch, size in [(1, 8), (3, 24), *((1 + size % 3, size) for size in range(9, 24))]:
        x, y = networks.convnet_case(0, batch, size)
        networks.assert_close(engine.run({"x": x})[0], y)
        counts.append(engine.device_use().programs)
    assert counts[-1] == counts[1]
