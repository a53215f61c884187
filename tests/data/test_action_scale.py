import numpy as np
import pytest

from builders import fingerprint, in_process, settings
from external import as_hil_serl, dump, transitions
from robot_rl.core.errors import InputError
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external.adapt import require_mapped
from robot_rl.data.run_directory import RunDirectory

CAMERAS = "imported.cameras={wrist_front:wrist_1,wrist_back:wrist_2}"
ONE_CAMERA = "task.cameras=[wrist_front]", "imported.cameras.wrist_front=wrist_1"


@pytest.fixture
def halved(tiny_run, tmp_path):
    """The twin's demonstrations, as if recorded with half the task's step."""
    store, folder = EpisodeStore(tiny_run / "episodes"), tmp_path / "halved"
    demos = [store.load(e.id) for e in store.summaries() if e.kind == "demo"]
    source = dump(folder / "demos.pkl", [r for e in demos for r in as_hil_serl(e, (2, 2), True)])
    result = in_process("import", f"source={source}", f"run={folder / 'run'}")
    return RunDirectory(folder / "run"), result


def test_a_forgotten_scale_is_told_on_import_and_refused_before_training(halved):
    run, result = halved
    advice = r"demos\.pkl disagree.*imported\.action_scale by about 0\.[45]"
    assert "imported.action_scale by about 0." in result["warnings"][-1]
    before = fingerprint(run.path)
    for command in ("train", "classifier"):
        with pytest.raises(InputError, match=advice):
            in_process(command, f"run={run.path}", CAMERAS)
    assert fingerprint(run.path) == before
    require_mapped(run, settings(CAMERAS, "imported.action_scale=0.5"))
    require_mapped(run, settings(CAMERAS, "imported.check_actions=false"))


def test_a_run_that_reuses_them_needs_the_scale_too(halved, tmp_path):
    later, words = RunDirectory(tmp_path / "later"), (CAMERAS, f"reuse=[{halved[0].path}]")
    with pytest.raises(InputError, match=r"imported\.action_scale by about"):
        require_mapped(later, settings(*words))
    require_mapped(later, settings(*words, "imported.action_scale=0.5"))


def test_each_wrong_mapping_is_named(halved):
    for scale, more, cause in (
        ("0.25", [], r"translation.*by about (1\.[89]|2)"),
        ("0.167", [], r"translation.*by about (2\.[789]|3)"),  # As far as all the way, but late.
        ("[0.5,0.5,0.5,0.14,0.14,0.14]", [], "recorded rotation"),
        ("0.01", [], r"by about [45]\d"),
        ("[0.5,0.5,0.5,2,2,2]", [], "recorded rotation"),
        ("[0.5,-0.5,-0.5,0.5,0.5,0.5]", [], "other way in y and z"),
        ("0.5", ["imported.action_columns=[1,0,2,3,4,5]"], "followed their"),
        ("2", ["task.step_m=0.005", "task.step_rad=0.025"], "be clipped"),
    ):
        with pytest.raises(InputError, match=cause):
            require_mapped(halved[0], settings(CAMERAS, f"imported.action_scale={scale}", *more))


def followed(tmp_path, columns, unit=1.0, action_unit=1.0):
    """By an arm that goes all the way, 1 cm for an action of 1. Only `columns` of it are kept."""
    rows = transitions(40)
    actions = np.repeat(np.random.default_rng(0).uniform(-1, 1, (8, 3)), 5, axis=0)
    states = np.zeros((41, 1, 19), "f4")
    states[1:, 0, 4:7], states[1:, 0, 13:16] = 0.01 * actions.cumsum(0) * unit, 0.1 * actions
    states[..., np.setdiff1d(np.arange(19), columns)] = 0
    for k, row in enumerate(rows):
        row["observations"]["state"], row["next_observations"]["state"] = states[k : k + 2]
        row["actions"] = np.r_[actions[k] * action_unit, 0, 0, 0]
    in_process("import", f"source={dump(tmp_path / 'a.pkl', rows)}", f"run={tmp_path / 'run'}")
    return RunDirectory(tmp_path / "run")


@pytest.mark.parametrize("columns", [(4, 5, 6), (13, 14, 15)], ids=["poses", "velocities"])
def test_either_poses_or_velocities_tell(tmp_path, columns):
    run = followed(tmp_path, columns)
    require_mapped(run, settings(*ONE_CAMERA, "imported.action_scale=0.5"))
    with pytest.raises(InputError, match=r"the tool went 0\.5 of the way"):
        require_mapped(run, settings(*ONE_CAMERA))


def test_a_field_in_other_axes_takes_a_factor_for_each(tmp_path):
    run = followed(tmp_path, (4, 5, 6), unit=np.array([1000, -1000, -1000]))
    words = *ONE_CAMERA, "imported.action_scale=0.5"
    with pytest.raises(InputError, match=r"other way.*imported\.fields\.position_m"):
        require_mapped(run, settings(*words, "imported.fields.position_m=position_m * 0.001"))
    rule = "imported.fields.position_m=position_m * [0.001, -0.001, -0.001]"
    require_mapped(run, settings(*words, rule))


def test_with_no_motion_actions_that_are_mostly_clipped_are_refused(tmp_path):
    run = followed(tmp_path, (), action_unit=10)
    with pytest.raises(InputError, match="most would be clipped"):
        require_mapped(run, settings(*ONE_CAMERA))
    require_mapped(run, settings(*ONE_CAMERA, "imported.action_scale=0.05"))


def test_a_gymnasium_task_refuses_actions_in_other_units(tmp_path):
    rows = transitions(40, first=50, size=2, action_size=2)
    run = f"run={tmp_path / 'run'}"
    in_process("import", f"source={dump(tmp_path / 'a.pkl', rows)}", run)
    words = "train", run, "task=gym", "task.id=Pendulum-v1", "imported.action_columns=[0]"
    with pytest.raises(InputError, match=r"a\.pkl are typically 3\.5 times the task's bounds"):
        in_process(*words, "imported.fields.state=zeros", "steps=1")
