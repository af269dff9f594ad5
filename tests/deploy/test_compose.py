"""deploy/compose. tests/slow/test_compose_tools.py gives it to Compose and to Prometheus."""

import compose
import networks
import numpy as np
from cluster import in_own_network
from containers import NEAR, Machine, get
from harness import wait_for


def test_ports_are_published_on_loopback_only():
    ports = [port for service in compose.SERVICES.values() for port in service.get("ports", [])]
    assert {port.rsplit(":", 2)[0] for port in ports} == {"127.0.0.1"}


def test_only_the_front_end_shares_the_workers_network():
    networks_of = {
        name: set(s.get("networks", ["default"])) for name, s in compose.SERVICES.items()
    }
    near = {name for name, own in networks_of.items() if own & networks_of["worker"]}
    assert near == {"frontend", "worker"}


@in_own_network
def test_its_commands_form_a_cluster(repository, tmp_path):
    (tmp_path / "m.onnx").write_bytes(networks.scale(3))
    with Machine(tmp_path) as machine:
        front_end, workers = compose.up(machine, repository)
        front_end.cli("deploy", tmp_path / "m.onnx", "--name", "m")
        assert front_end.infer("m", x=np.ones((1, 4), np.float32)).tolist() == [[3] * 4]
        assert len(front_end.explain("m")["partitions"][0]["workers"]) == 2
        # A published port leads to the container's own address, not to its loopback.
        assert get(NEAR, 8000, "/v2/models/m/ready")[0] == 200

        for worker in workers:
            worker.stop()
        wait_for(lambda: not compose.is_healthy(front_end, "frontend"))
        front_end.stop()
