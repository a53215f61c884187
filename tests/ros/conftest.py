import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from cell import Cell

_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])


@pytest.fixture(scope="session")
def domains():
    """One for each workcell, so that none meets what another left behind."""
    return itertools.cycle(range(20 + 30 * (_WORKER % 2), 50 + 30 * (_WORKER % 2)))


@pytest.fixture
def cell(tmp_path, domains):
    with Cell(tmp_path, next(domains)) as cell:
        yield cell


@pytest.fixture
def meanwhile():
    """Runs a call that blocks, such as one that waits for the operator."""
    pool = ThreadPoolExecutor(1)
    yield pool.submit
    pool.shutdown(wait=False)
