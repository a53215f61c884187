from robot_rl.cli.main import use_one_thread

use_one_thread()

import shutil

import hypothesis
import pytest

from builders import SMALL_RUN, robot_rl, settings
from robot_rl.envs.gl import choose_gl_backend

choose_gl_backend()
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def twin():
    from robot_rl.envs.twin import Twin

    return Twin(settings().task, settings().rig)


@pytest.fixture
def env(twin):
    from robot_rl.envs.twin import SimulatorJudge

    return twin.env(SimulatorJudge(twin.scene))


@pytest.fixture(scope="session")
def _classified(tmp_path_factory):
    path = tmp_path_factory.mktemp("classified") / "run"
    robot_rl("record", f"run={path}", "episodes=5", *SMALL_RUN)
    robot_rl("classifier", f"run={path}")
    return path


@pytest.fixture(scope="session")
def _trained(_classified, tmp_path_factory):
    path = shutil.copytree(_classified, tmp_path_factory.mktemp("trained") / "run")
    return path, robot_rl("train", f"run={path}", "steps=230")


@pytest.fixture
def classified_run(_classified, tmp_path):
    """A run of the test's own, with demonstrations and a classifier."""
    return shutil.copytree(_classified, tmp_path / "classified")


@pytest.fixture
def trained_run(_trained, tmp_path):
    """The same, after 230 online steps."""
    return shutil.copytree(_trained[0], tmp_path / "trained")


@pytest.fixture
def training_report(_trained):
    return _trained[1]
