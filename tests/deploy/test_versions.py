"""A server refuses workers of another release, so every manifest must name this one."""

import re

from compose import SERVICES
from containers import load
from harness import ROOT


def test_manifests_name_the_projects_version():
    version = re.search(r"project\(Sennit VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    chart = load("helm/Chart.yaml")
    assert (chart["version"], chart["appVersion"]) == (version, version)
    containers = load("kserve/serving-runtime.yaml")["spec"]["containers"]
    containers += [SERVICES["frontend"], SERVICES["worker"]]
    assert {container["image"] for container in containers} == {f"sennit:{version}"}
