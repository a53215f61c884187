import os
import tempfile

from robot_rl.cli.environment import set_up_libraries

os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # Tests compile much and compute little.
_CONFIG_HOME = tempfile.TemporaryDirectory(prefix="robot-rl-")  # For keys and named plugins.
os.environ["XDG_CONFIG_HOME"] = _CONFIG_HOME.name
set_up_libraries()

import json
import shutil
from pathlib import Path

import filelock
import hypothesis
import pytest

from builders import SMALL_RUN, robot_rl, settings
from robot_rl.envs.sim.gl import choose_gl_backend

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
    from robot_rl.envs.sim.twin import SimRig

    return SimRig(settings().task, settings().rig)


@pytest.fixture
def env(twin):
    from robot_rl.envs.sim.twin import SimulatorJudge

    return twin.env(SimulatorJudge(twin.scene))


@pytest.fixture(scope="session", autouse=True)
def _shared(tmp_path_factory):
    """A folder that all of pytest's workers see. The commands also share JAX's compiled code."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / "jax")
    return folder


def made_once(path, make):
    """The path, and the JSON that `make` returned."""
    with filelock.FileLock(path.with_suffix(".lock")):
        if not (report := path.with_suffix(".json")).exists():
            report.write_text(json.dumps(make(path)))
        return path, json.loads(report.read_text())


@pytest.fixture(scope="session")
def _classified(_shared):
    def make(path):
        robot_rl("record", f"run={path}", "episodes=5", *SMALL_RUN)
        return robot_rl("classifier", f"run={path}")

    return made_once(_shared / "classified", make)[0]


@pytest.fixture(scope="session")
def _trained(_classified, _shared):
    def make(path):
        return robot_rl("train", f"run={shutil.copytree(_classified, path)}", "steps=230")

    return made_once(_shared / "trained", make)


@pytest.fixture
def classified_run(_classified, tmp_path):
    """A run of the test's own, with demonstrations and a classifier."""
    return shutil.copytree(_classified, tmp_path / "classified")


@pytest.fixture
def trained_run(_trained, tmp_path):
    """The same, after 230 online steps."""
    return shutil.copytree(_trained[0], tmp_path / "trained")


@pytest.fixture
def tiny_run(tmp_path):
    """Three demonstrations and 60 online steps, with small images. Far quicker to work on."""
    return shutil.copytree(Path(__file__).parent / "data" / "formats" / "v1", tmp_path / "tiny")


@pytest.fixture
def training_report(_trained):
    return _trained[1]
