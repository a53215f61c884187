import pytest

from direct_rigs import open_bench
from rig_guarantees import Guarantees


@pytest.fixture(params=["twin", "custom", "serl_http"])
def bench(request, twin):
    with open_bench(request.param, twin) as bench:
        yield bench


class TestEachRigInThisProcess(Guarantees):
    pass
