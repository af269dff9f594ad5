"""What a server says of its workers, and of how a model is spread over them."""

from dataclasses import dataclass

from sennit._protocol import Message


@dataclass(frozen=True, kw_only=True)
class WorkerStatus:
    id: int
    pid: int
    backend: str
    state: str
    """Is "ready" for a healthy worker."""
    address: str
    """As "IP:PORT". Empty for a local worker."""


@dataclass(frozen=True, kw_only=True)
class HostReason:
    reason: str
    nodes: list[str]


@dataclass(frozen=True, kw_only=True)
class Partition:
    """Costs and sizes are for a batch of 1, with 128 on other free axes."""

    backend: str
    workers: list[int]
    """Their ids."""
    nodes: list[str]
    flops: float
    weight_bytes: int
    arena_bytes: int
    memory_bytes: int
    """What it is expected to take of each of its workers' memory."""
    received_bytes: int
    """What it reads of earlier partitions' results."""
    cut_reason: str
    """Why it is not part of the partition before it. Empty for the first."""
    host_reasons: list[HostReason]
    """Why its nodes are not on an OpenCL device. Empty if the model had none to go to."""


@dataclass(frozen=True, kw_only=True)
class Explanation:
    version: int
    partitions: list[Partition]
    """In an order in which they can run."""
    batching_obstacle: str
    """Why requests cannot be batched. Empty if they can."""


def to_workers(response: Message) -> list[WorkerStatus]:
    return [
        WorkerStatus(
            id=worker.id,
            pid=worker.pid,
            backend=worker.backend,
            state=worker.state,
            address=worker.address,
        )
        for worker in response.workers
    ]


def to_explanation(response: Message) -> Explanation:
    return Explanation(
        version=response.version,
        partitions=[_to_partition(partition) for partition in response.partitions],
        batching_obstacle=response.batching_obstacle,
    )


def _to_partition(partition: Message) -> Partition:
    return Partition(
        backend=partition.backend,
        workers=list(partition.workers),
        nodes=list(partition.nodes),
        flops=partition.flops,
        weight_bytes=partition.weight_bytes,
        arena_bytes=partition.arena_bytes,
        memory_bytes=partition.memory_bytes,
        received_bytes=partition.received_bytes,
        cut_reason=partition.cut_reason,
        host_reasons=[
            HostReason(reason=host.reason, nodes=list(host.nodes))
            for host in partition.host_reasons
        ],
    )
