import subprocess

import pytest
from harness import ROOT, SENNIT
from node_cases import CASES, DATA, FORMS, check_case


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("case", CASES)
def test_node(engine, case, backend, form):
    check_case(engine, case, backend, form)


def test_the_page_of_operators_is_current():
    generated = subprocess.check_output([SENNIT.parent / "list_operators", DATA], text=True)
    assert (ROOT / "docs/operators.md").read_text() == generated
