import numpy as np
import pytest

from builders import fingerprint, in_process, replayed, robot_rl, settings
from external import as_hil_serl, dump, lerobot_set, transitions
from robot_rl.console import review
from robot_rl.core.errors import InputError
from robot_rl.core.images import decompressed
from robot_rl.data.episode_store import EpisodeStore, layout_mismatch
from robot_rl.data.external.adapt import action_mismatch, classifier_frames, for_task
from robot_rl.data.external.mapping import as_experience
from robot_rl.data.index import EpisodeIndex
from robot_rl.data.run_directory import RunDirectory

CAMERAS = "imported.cameras={wrist_front:wrist_1,wrist_back:wrist_2}"
ONE_CAMERA = "task.cameras=[wrist_front]", "task.image_size_px=32"


def brought(source, run):
    in_process("import", f"source={source}", f"run={run}")
    store = EpisodeStore(run / "episodes")
    return [store.load(name) for name in store.paths]


def demos(run):
    store = EpisodeStore(run / "episodes")
    return [store.load(e.id) for e in store.summaries() if e.kind == "demo"]


def test_actions_with_only_a_translation_need_no_mapping_onto_those_axes(tiny_run, tmp_path):
    ours = demos(tiny_run)[0]
    rows = [row | {"actions": row["actions"][:3]} for row in as_hil_serl(ours, (1, 1), False)]
    (stored,) = brought(dump(tmp_path / "demos.pkl", rows), tmp_path / "run")
    chosen = settings(CAMERAS, "task.axes=[x,y,z]", ONE_CAMERA[1])
    mapped = for_task(chosen)(stored)
    assert mapped.actions == pytest.approx(ours.actions[:, :3], abs=1e-5)
    assert layout_mismatch(mapped, chosen.task) is None
    assert action_mismatch([stored] * 3, chosen) is None
    reordered = settings(CAMERAS, "task.axes=[z,y,x]", ONE_CAMERA[1])
    assert "disagree with the recorded translation" in action_mismatch([stored] * 3, reordered)


@pytest.mark.parametrize("has_bug", [False, True])
@pytest.mark.parametrize("has_poses", [False, True])
def test_our_demonstration_comes_back_from_hil_serls_layout(tiny_run, tmp_path, has_bug, has_poses):
    ours = demos(tiny_run)[0]
    rows = as_hil_serl(ours, (2, 2), has_bug)
    for row in () if has_poses else rows:
        del row["infos"]
    (stored,) = brought(dump(tmp_path / "demos.pkl", rows), tmp_path / "run")
    assert np.array_equal(stored.actions, [row["actions"] for row in rows])
    assert stored.origin.has_frame_bug == (has_bug if has_poses else None)
    mapped = for_task(settings(CAMERAS, "imported.action_scale=0.5", ONE_CAMERA[1]))(stored)
    assert np.array_equal(mapped.images["wrist_back"], ours.images["wrist_back"])
    # Without the poses, the start is known only to within its spread.
    within = 0.05 if has_bug and not has_poses else 1e-5
    assert mapped.actions == pytest.approx(ours.actions, abs=within)
    for name, values in ours.state.items():
        assert mapped.state[name] == pytest.approx(values, abs=within)
    travels_m = [e.tool_poses[-1, :3] - e.tool_poses[0, :3] for e in (mapped, ours)]
    assert travels_m[0] == pytest.approx(travels_m[1], abs=1e-5 if has_poses else 2e-3)


@pytest.mark.slow
def test_imported_pickles_alone_give_a_classifier_and_a_policy(tiny_run, tmp_path):
    rows = [row for episode in demos(tiny_run) for row in as_hil_serl(episode, has_frame_bug=True)]
    dump(tmp_path / "hil/demos.pkl", rows)
    dump(tmp_path / "hil/ram_success_images_1.pkl", [row for row in rows if row["dones"]])
    brought(tmp_path / "hil", run := tmp_path / "run")
    before = fingerprint(run)
    with pytest.raises(InputError, match=r"only: wrist_1, wrist_2.*imported.cameras.wrist_front="):
        in_process("train", f"run={run}")
    assert fingerprint(run) == before
    report = in_process("classifier", f"run={run}", "--config", tiny_run / "config.yaml", CAMERAS)
    assert len(report["split"]["fit"]) == 4  # One demonstration, and all the loose frames.
    assert robot_rl("train", f"run={run}", "steps=20")["updates"] == 40


def test_fields_and_actions_follow_the_mapping(tmp_path):
    stored = brought(lerobot_set(tmp_path / "set", (3,)), tmp_path / "run")[0]
    zeros = [f"imported.fields.{name}=zeros" for name in settings().task.state_sizes]
    words = [*ONE_CAMERA, "imported.cameras.wrist_front=front", *zeros, "task.gripper=true"]
    words += ["imported.fields.gripper_opening=state[1] * 0.4"]
    words += ["imported.action_columns=[null,0,null,null,null,null,0]"]
    words += [
        "imported.action_scale=[1,0.75,1,1,1,1,-1]",
        "imported.action_offset=[0,0,0,0,0,0,-1]",
    ]
    mapped = for_task(settings(*words))(stored)
    assert mapped.actions[:, [0, 1, 6]].tolist() == [[0, 0, 0], [0, -0.75, 0], [0, -1, 1]]
    assert mapped.state["gripper_opening"][:3, 0] == pytest.approx([0.2, 0.6, 1])
    assert mapped.state["gripper_closed"][:, 0].tolist() == [1, 1, 1, 0]
    for word, cause in {
        "imported.fields.force_n=state": "gives 2 numbers for imported.fields.force_n, not 3",
        "imported.fields.force_n=stat": r"no field stat, only: state \(2\)",
        "imported.fields.gripper_opening=state[1]": "of up to 2.5, where open is 1",
        "imported.cameras.front=wrist_front": "the task has only wrist_front",
        "imported.action_columns=null": "actions of 1 numbers, and the task's have 7",
        "imported.action_scale=[1,2]": "one number, or the task's 7",
        "task.control_hz=20": "recorded at 10 Hz",
    }.items():
        with pytest.raises(InputError, match=cause):
            for_task(settings(*words, word))(stored)


def test_nothing_is_learned_from_a_frame_that_is_missing(tmp_path):
    won, timed_out, short = brought(
        lerobot_set(tmp_path / "set", (3, 3, 1), paid=[0]), tmp_path / "r"
    )
    assert [as_experience(won).steps, as_experience(timed_out).steps] == [3, 2]
    assert as_experience(short) is None
    none = np.zeros(4, bool)
    assert classifier_frames(won, none, settings().record) is None
    assert classifier_frames(timed_out, none, settings().record).tolist() == [0, 1, 2]


def test_all_steps_of_a_buffer_are_replayed_and_none_counts_as_robot_time(tmp_path):
    (stored,) = brought(dump(tmp_path / "buffer/transitions_9.pkl", transitions(4)), tmp_path / "r")
    chosen = settings(*ONE_CAMERA, "imported.cameras.wrist_front=wrist_1")
    replay = replayed(for_task(chosen)(stored), np.zeros((5, 1)))
    assert (len(replay.demo), len(replay.online), stored.kind) == (4, 0, "demo")
    assert not replay.demo.take(np.arange(4)).imitate.any()


def test_a_handover_maps_onto_two_arms_with_grippers(tmp_path):
    rows = transitions(3, size=26, action_size=14)
    for frame, row in enumerate(rows):
        row["actions"][[6, 13]] = [-0.95, 0.95]  # Held down, as a button is.
        for step, seen in enumerate((row["observations"], row["next_observations"]), frame):
            seen["state"][0, [0, 13]] = [1 - 0.3 * step, 0.99]
    (stored,) = brought(dump(tmp_path / "demos.pkl", rows), tmp_path / "run")
    unfelt = [f"{arm}{name}" for arm in ("", "second/") for name in ("force_n", "torque_nm")]
    words = [f"imported.fields.{name}=zeros" for name in unfelt]
    chosen = settings("task=handover", *ONE_CAMERA, "imported.cameras.wrist_front=wrist_1", *words)
    mapped = for_task(chosen)(stored)
    assert layout_mismatch(mapped, chosen.task) is None
    assert mapped.actions[:, [6, 13]].tolist() == [[-1, 0], [0, 0], [0, 0]]
    assert mapped.state["gripper_closed"][:, 0].tolist() == [0, 1, 1, 1]


def test_review_shows_an_episode_with_no_forces(tmp_path):
    (stored, _) = brought(lerobot_set(tmp_path / "set"), tmp_path / "run")
    entry = EpisodeIndex.load(RunDirectory(tmp_path / "run")).episode(0)
    store = tmp_path / "run/episodes"
    shown = review.details(entry, stored, EpisodeStore(store))
    assert (shown["force_n"], shown["label_damage"]) == (None, None)
    assert decompressed(review.picture(stored, 1))[9, 9].tolist() == pytest.approx(
        (20, 60, 200), abs=3
    )
