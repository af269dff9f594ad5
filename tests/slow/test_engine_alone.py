"""A build with SENNIT_SERVER=OFF installs, and is used, where gRPC cannot be found."""

import os
import shutil

from harness import ROOT
from installed import build_examples, check_engine_example, install, run

NO_GRPC = "-DCMAKE_DISABLE_FIND_PACKAGE_gRPC=ON"


def test_the_engine_installs_alone(tmp_path):
    # A copy, which is gone when the install is used. It builds as scripts/build does, for ccache.
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build"))
    options = [NO_GRPC, "-DSENNIT_SERVER=OFF", "-DSENNIT_TESTS=OFF"]
    options += ["-DSENNIT_WERROR=ON", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
    options += [f"-DCMAKE_PROJECT_INCLUDE={source}/scripts/unity.cmake"]
    run("cmake", "-S", source, "-B", source / "build", "-G", "Ninja", *options)
    environment = os.environ | {"CCACHE_BASEDIR": str(source), "CCACHE_NOHASHDIR": "1"}
    jobs = len(os.sched_getaffinity(0))
    run("cmake", "--build", source / "build", "--parallel", jobs, env=environment, timeout=3600)
    prefix = install(source / "build", tmp_path)
    model = shutil.copy(source / "build/models/lenet/1/model.onnx", tmp_path)
    shutil.rmtree(source)

    assert not (prefix / "include/sennit/client.h").exists()
    check_engine_example(build_examples(prefix, tmp_path, NO_GRPC), model, tmp_path)
