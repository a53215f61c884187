import pytest

from rig_guarantees import Guarantees

pytestmark = pytest.mark.slow


class TestFranka(Guarantees):
    pass
