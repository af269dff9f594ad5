"""`sennit explain`, in its three forms."""

import json
from xml.etree import ElementTree

import networks
import onnx
import pytest
from onnx import helper

SVG = "{http://www.w3.org/2000/svg}"


def test_a_model_that_fits_is_whole_on_every_worker(server):
    plan = server.explain("convnet")
    (partition,) = plan["partitions"]
    assert partition["backend"] == server.workers()[0]["backend"]
    assert partition["workers"] == [0, 1]
    assert partition["nodes"] == [f"conv{i}+relu{i}" for i in range(4)]
    assert partition["flops"] == pytest.approx(4 * 2 * 16 * 16 * 9 * 128 * 128, rel=0.01)
    assert partition["weight_bytes"] == 4 * 16 * 16 * 9 * 4
    assert partition["arena_bytes"] >= 16 * 128 * 128 * 4
    assert partition["cut_reason"] is None
    assert plan["batching_obstacle"] is None


def test_a_later_partition_is_planned_for_the_shapes_that_reach_it(serve, repository):
    model = onnx.load_from_string(networks.convnet())
    model.graph.node[0].attribute.append(helper.make_attribute("strides", [4, 4]))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    networks.store(repository, "shrinks", model.SerializeToString())
    server = serve(repository, "--workers", 2, "--partitions", 2)
    _, second = server.explain("shrinks")["partitions"]
    assert second["received_bytes"] == 16 * 32 * 32 * 4
    assert 0 < second["arena_bytes"] < 16 * 128 * 128 * 4


def test_cuts_are_shown_with_their_reasons(serve, repository):
    networks.store(repository, "convnet", networks.convnet())
    server = serve(repository, "--workers", 2, "--partitions", 2)
    first, second = server.explain("convnet")["partitions"]
    assert sorted(first["workers"] + second["workers"]) == [0, 1]
    assert first["flops"] == second["flops"]
    assert (first["received_bytes"], second["received_bytes"]) == (0, 16 * 128 * 128 * 4)
    text = server.cli("explain", "convnet").stdout
    assert text.startswith("convnet version 1: ")
    assert "Cut, passing 1.0 MiB: more partitions were asked for\n" in text
    assert text.count("(50%) in 2 node(s)") == 2
    picture = ElementTree.fromstring(server.cli("explain", "convnet", "--format", "svg").stdout)
    drawn = [line.text for line in picture.iter(f"{SVG}text")]
    assert drawn == [line.strip() for line in text.splitlines() if line]


def test_names_the_node_that_prevents_batching_and_names_stay_text(serve, repository):
    name = "</text><script>&\"'\n\x1b[2J\uffff" + "é" * 200
    printable = name.replace("\n", "\\x0a").replace("\x1b", "\\x1b")
    node = helper.make_node("Softmax", ["x"], ["y"], name, axis=0)
    ports = [networks.port("x", ["n", 4])], [networks.port("y", ["n", 4])]
    networks.store(repository, "mixer", networks.model([node], *ports))
    server = serve(repository, "--workers", 1)

    plan = server.explain("mixer")
    assert plan["partitions"][0]["nodes"] == [printable]
    assert printable in plan["batching_obstacle"]
    text = server.cli("explain", "mixer").stdout
    assert f"Requests are not batched: {plan['batching_obstacle']}\n" in text
    picture = ElementTree.fromstring(server.cli("explain", "mixer", "--format", "svg").stdout)
    tags = {element.tag.removeprefix(SVG) for element in picture.iter()}
    assert tags == {"svg", "rect", "g", "title", "text"}
    assert any("</text><script>&" in line.text for line in picture.iter(f"{SVG}text"))


def test_wrong_use(server):
    assert "'absent'" in server.cli("explain", "absent", status=1).stderr
    server.cli("explain", "double", "--format", "png", status=2)
    server.cli("explain", "double", "--format", "svg", "--json", status=2)
    as_format = server.cli("explain", "double", "--format", "json").stdout
    assert json.loads(as_format) == server.explain("double")
