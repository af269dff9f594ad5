"""Seeded random graphs, optimised and run on `cpu`, against ONNX Runtime element by element."""

import os

import numpy as np
import onnx
import pytest
from motifs import MOTIFS, convolution, pooling, transposes
from random_graph import RandomGraph
from runner import oracle

FIRST, END = map(int, os.environ.get("SENNIT_TEST_SEEDS", "0:3000").split(":"))


def generate(seed):
    graph = RandomGraph(seed)
    for _ in range(graph.pick(2, 5, 9)):
        # These have the most variants, and only some tensors suit them.
        graph.grow(graph.pick(*MOTIFS, *[convolution] * 4, pooling, transposes))
    return graph.finish()


@pytest.mark.parametrize("seed", range(FIRST, END))
def test_random_graph(engine, seed):
    model, runs, tolerances = generate(seed)
    for node in model.graph.node:
        print(onnx.printer.to_text(node).strip())
    session = oracle(model)
    print("optimised:", *engine.load(model, backend="cpu", threads=1 + seed % 2))
    for feeds in runs:
        results = zip(engine.run(feeds), session.run(None, feeds), tolerances, strict=True)
        for output, (got, wanted, tolerance) in zip(model.graph.output, results, strict=True):
            magnitudes = abs(wanted.astype(float))
            # Masks hold huge numbers, which must not excuse errors in the rest.
            scale = magnitudes.max(initial=1, where=magnitudes < 1e30)
            np.testing.assert_allclose(
                got, wanted, 1e-6, tolerance * scale, err_msg=output.name, strict=True
            )


@pytest.mark.parametrize("motif", MOTIFS)
def test_motif_fits_often(motif):
    """One that the oracle always rejected would test nothing."""
    assert sum(RandomGraph(seed).grow(motif) for seed in range(30)) >= 6
