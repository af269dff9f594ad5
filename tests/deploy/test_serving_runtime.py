"""deploy/kserve's container, as a process."""

import networks
import numpy as np
import tritonclient.grpc as triton
from cluster import in_own_network
from containers import NEAR, Machine, get, load
from harness import TIMEOUT, tensors, wait_for

RUNTIME = load("kserve/serving-runtime.yaml")["spec"]
[SPEC] = RUNTIME["containers"]


def start(machine, models):
    mounts = dict.fromkeys(mount["mountPath"] for mount in SPEC["volumeMounts"])
    return machine.start(SPEC["command"] + SPEC["args"], mounts | {"/mnt/models": models})


@in_own_network
def test_it_serves_on_kserves_ports_and_stops_at_a_broken_model(repository, tmp_path):
    networks.store(repository, "m", networks.scale(2))
    with Machine(tmp_path) as machine:
        predictor = start(machine, repository)
        wait_for(lambda: predictor.passes(SPEC, "readinessProbe"))
        assert get(NEAR, 8080, "/v2/models/m/ready")[0] == 200
        with triton.InferenceServerClient("127.0.0.1:9000") as client:
            result = client.infer("m", tensors(x=np.ones((1, 4), np.float32)))
        assert result.as_numpy("y").tolist() == [[2] * 4]
        port, path = (RUNTIME["annotations"][f"prometheus.kserve.io/{k}"] for k in ["port", "path"])
        assert "nv_inference_request_success" in get(NEAR, int(port), path)[1]
        predictor.stop()

        networks.store(repository, "broken", networks.unknown_operator())
        broken = start(machine, repository)
        assert broken.process.wait(TIMEOUT) == 1
        assert "Frobnicate" in broken.log
