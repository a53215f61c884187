import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import robot_rl as api
from builders import episode, in_process, run_command, settings
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError
from robot_rl.core.protocols import OperatorInput
from robot_rl.reward_classifiers.task_reward import TaskReward
from robot_rl.rollout.guide import Guided
from robot_rl.settings import plugins
from robot_rl.vision.extractor import FeatureExtractor, fit_pca
from robot_rl.vision.pretrained import load_backbone

EXAMPLE = Path(__file__).parents[2] / "examples" / "press_button"
MINE = """
import numpy as np

class Push:
    def act(self, observation):
        return np.full(6, 0.5)

class Never:
    def succeeded(self, observation):
        return False

class Unseeded:
    def __init__(self):
        self._mix = np.random.default_rng().normal(size=(3, 40))
    def __call__(self, frames):
        return frames[:, ::8, ::8] @ self._mix
"""


@pytest.fixture(autouse=True)
def _mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "broken.py").write_text("import no_such_library")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plugins, "folders", [])
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])


def test_a_run_finds_the_plugins_beside_their_file_from_anywhere(tmp_path):
    shutil.copytree(EXAMPLE, "my café")
    done = run_command("record", "run=run", "--config", "my café/button.yaml", "episodes=1")
    assert done.returncode == 0, done.stderr
    run = f"run={tmp_path / 'run'}"
    assert run_command("record", run, "episodes=2", cwd="/").returncode == 0
    shutil.rmtree("my café")
    assert [e["end"] for e in in_process("info", run)["episodes"]] == [
        "success",
        "abort",
        "success",
    ]
    done = run_command("train", run)
    assert done.returncode == 2 and "there is no module button_scene in" in done.stderr


def test_a_rig_file_keeps_a_serial_number_and_names_its_folder():
    found = parse(["doctor", f"rig={EXAMPLE / 'cell.yaml'}"]).settings
    assert found.rig.cameras["wrist_front"].custom["serial"] == "0017"
    assert found.code == (str(EXAMPLE),) and found.rig.limits.force_n == 75


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("guide.policy._target_=Push", "must name a class, as module.Class"),
        ("guide.policy._target_=absent.Push", "there is no module absent in"),
        ("guide.policy._target_=mine.Psuh", r"mine\.py has no class Psuh"),
        ("guide.policy._target_=os.getcwd", "has no class getcwd"),
        ("guide.policy._target_=broken.Push", "importing that fails.*no_such_library"),
        ("guide.policy._target_=mine.Never", "lacks these methods: act"),
        ("guide.policy={_target_:mine.Push,gian:2}", "does not take the keys.*gian"),
        ("vision.trunk._target_=mine.Push", "lacks these methods: __call__"),
        ("task.scene.custom._target_=robot_rl.Scene", "lacks these methods: furnish, shuffle"),
        ("rig.arm._target_=mine.Push", "needs rig=custom"),
    ],
)
def test_a_wrong_target_is_refused_before_anything_starts(word, cause):
    with pytest.raises(InputError, match=cause):
        parse(["demo", "run=run", word])


class Operator:
    source = "human"

    def __init__(self, at):
        self._at, self._steps = at, 0

    def act(self, observation):
        self._steps += 1
        return OperatorInput(np.ones(6) if self._steps == self._at else None)


@pytest.mark.parametrize(
    ("steps_done", "drivers"), [(0, "shss.."), (300, "sh...."), (600, ".h....")]
)
def test_a_guide_starts_episodes_fades_out_and_yields_to_the_operator(steps_done, drivers):
    words = "guide.policy._target_=mine.Push", "guide.first_steps=4", "guide.fade_minutes=1"
    guided = Guided(settings(*words), Operator(2), lambda: steps_done, np.random.default_rng(0))
    guided.begin_episode()
    assert (
        "".join("." if guided.act(None).action is None else guided.source[0] for _ in drivers)
        == drivers
    )


def test_a_guide_proposes_its_fraction_of_actions():
    words = "guide.policy._target_=mine.Push", "guide.first_steps=0", "guide.share=0.3"
    guided = Guided(settings(*words), None, lambda: 0, np.random.default_rng(0))
    guided.begin_episode()
    assert 250 < sum(guided.act(None).action is not None for _ in range(1000)) < 350


def test_a_custom_reward_must_hold_with_the_other_criteria():
    words = ("task.reward.key=true", "task.reward.classifier=false")
    seen = episode().observation(0)
    assert TaskReward(settings(*words).task.reward, None).succeeded(seen)
    both = settings(*words, "task.reward.custom._target_=mine.Never").task.reward
    assert not TaskReward(both, None).succeeded(seen)


def test_a_backbone_that_differs_between_processes_is_caught():
    trunk = load_backbone(settings("vision.trunk._target_=mine.Unseeded").vision)
    frames = np.random.default_rng(0).integers(256, size=(4, 32, 32, 3), dtype=np.uint8)
    with pytest.raises(InputError, match="now gives other features"):
        FeatureExtractor(trunk, fit_pca(trunk, frames, 2))
    with pytest.raises(InputError, match=r"vision\.channels is 48, and the backbone has 40"):
        fit_pca(trunk, frames, 48)


def test_each_public_name_loads_and_is_in_the_manual():
    page = (EXAMPLE.parents[1] / "docs" / "python.md").read_text()
    assert all(getattr(api, name) and f"`{name}" in page for name in api.__all__)
