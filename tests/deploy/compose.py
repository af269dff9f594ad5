"""The Sennit services of deploy/compose, as processes."""

from containers import load, ready_workers
from harness import wait_for

SERVICES = load("compose/compose.yaml")["services"]


def is_healthy(container, service):
    form, *command = SERVICES[service]["healthcheck"]["test"]
    assert form == "CMD"
    return container.succeeds(command)


def start(machine, service, models=None):
    targets = [volume.rpartition(":")[2] for volume in SERVICES[service]["volumes"]]
    mounts = {target: models if target == "/models" else None for target in targets}
    return machine.start(SERVICES[service]["command"], mounts, own_address=service == "worker")


def up(machine, models):
    """The front end and its workers, once all are healthy."""
    workers = [start(machine, "worker") for _ in range(SERVICES["worker"]["deploy"]["replicas"])]
    machine.resolve("worker", *workers)
    front_end = start(machine, "frontend", models)
    machine.resolve("frontend", front_end)
    wait_for(lambda: all(is_healthy(worker, "worker") for worker in workers))
    wait_for(lambda: is_healthy(front_end, "frontend"))
    wait_for(lambda: ready_workers(front_end) == len(workers))
    return front_end, workers
