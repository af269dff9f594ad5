"""`cmake --install`, used from outside the checkout."""

import os
import re

import pytest
from conftest import servers
from harness import ROOT, SENNIT
from installed import build_examples, check_engine_example, configure, install, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(SENNIT.parents[1], tmp_path_factory.mktemp("install"))


@pytest.fixture(scope="module")
def programs(prefix, tmp_path_factory):
    linker = "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold"
    return build_examples(prefix, tmp_path_factory.mktemp("outside"), linker)


@pytest.fixture(scope="module")
def installed_server(prefix, tmp_path_factory):
    with servers(tmp_path_factory) as start:
        program = (prefix / "bin/sennit", "serve")
        yield start(prefix / "share/sennit/models", "--workers", 1, program=program)


def test_serves_the_bundled_model(prefix, installed_server):
    sample = prefix / "share/sennit/samples/sneaker.png"
    infer = [prefix / "bin/sennit", "infer", "lenet", "--input", sample, "--top", 1]
    assert "sneaker" in run(*infer, "--server", installed_server.address).stdout.lower()


def test_an_outside_project_sends_image_files(prefix, programs, installed_server):
    data = prefix / "share/sennit"
    flags = ["--name", "files", "--image-input", "--labels", data / "models/lenet/labels.txt"]
    installed_server.cli("deploy", data / "models/lenet/1/model.onnx", *flags)
    sample = data / "samples/sneaker.png"
    printed = run(programs / "classify_example", installed_server.address, "files", sample).stdout
    assert "sneaker" in printed.lower()


def test_an_outside_project_uses_the_client_and_the_builder(programs, installed_server):
    assert run(programs / "client_example", installed_server.address).stdout.splitlines() == [
        "deployed version 1",
        "blocking: 5 1",
        "asynchronous: 6 4",
        "asynchronous: 11 3",
        "stream: 11 9",
        "stream: 21 19",
        "stream: 31 29",
    ]


def test_an_outside_project_uses_the_engine_without_grpc(programs, prefix, tmp_path):
    check_engine_example(programs, prefix / "share/sennit/models/lenet/1/model.onnx", tmp_path)
    assert "grpc" not in run("readelf", "--dynamic", programs / "engine_example").stdout


def test_only_sennit_is_on_the_include_path_and_nothing_names_the_checkout(prefix, programs):
    assert os.listdir(prefix / "include") == ["sennit"]
    public = {"builder.h", "bytes_tensor.h", "client.h", "engine.h", "npy.h"}
    assert set(os.listdir(prefix / "include/sennit")) == {*public, "detail"}
    words = re.split(r"[\s=:]+|(?<= -[IL])", (programs / "build.ninja").read_text())
    assert [word for word in words if word.startswith(f"{ROOT}/")] == []


def test_a_component_needs_only_its_own_dependencies(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\n"
        "project(Outside LANGUAGES CXX)\n"
        "find_package(Sennit REQUIRED COMPONENTS ${PART})\n"
    )
    configure(tmp_path, prefix, "-DPART=engine", "-DCMAKE_DISABLE_FIND_PACKAGE_gRPC=ON")
    assert "no component 'other'" in configure(tmp_path, prefix, "-DPART=other", status=1).stderr
