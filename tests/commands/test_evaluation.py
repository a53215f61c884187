import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import episode, in_process, robot_rl, settings
from robot_rl.commands.trials import RobotTrials, chosen_judge
from robot_rl.core.errors import InputError
from robot_rl.data import metrics
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.evaluations import evaluations, summarise
from robot_rl.data.model_files import replacing_models
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict

trials = st.builds(
    episode, st.text("ph", min_size=1, max_size=3), st.sampled_from(["success", "timeout"])
)


@given(st.lists(trials, min_size=1, max_size=20))
def test_assisted_successes_never_count_as_autonomous(episodes):
    successes = [e for e in episodes if e.end == "success"]
    autonomous = [e for e in successes if "human" not in e.sources]
    result, rates = summarise(episodes), metrics.rates(episodes)
    assert (result["successes"], result["episodes"]) == (len(autonomous), len(episodes))
    assert result["interval"][0] <= len(autonomous) / len(episodes) <= result["interval"][1]
    assert rates["unaided_success"] == len(autonomous) / len(episodes)
    assert result["mean_return"] == len(autonomous) / len(episodes)
    assert rates["assisted_success"] == (len(successes) - len(autonomous)) / len(episodes)


def test_the_interval_is_wilsons_and_the_cycle_is_of_successes():
    result = summarise([episode("pp", "success")] * 95 + [episode("p" * 9, "timeout")] * 5)
    assert result["interval"] == pytest.approx([0.8882, 0.9785], abs=1e-4)
    assert (result["mean_cycle_s"], result["mean_return"]) == pytest.approx((0.2, 0.95))
    assert summarise([episode()])["mean_cycle_s"] is None


def test_the_classifier_rewards_training_but_the_simulator_judges(classified_run):
    """With a classifier that calls every frame a success, the two part ways."""
    run, file = f"run={classified_run}", classified_run / "classifier" / "model.safetensors"
    classifier = load_state_dict(file)
    classifier.metadata["threshold_logit"] = -1e9
    with replacing_models(RunDirectory(classified_run), file):
        save_state_dict(file, classifier)
    report = robot_rl(
        "train", run, "steps=6", "verdicts.max_count=2", "operator.scripted.wrong_verdicts=0"
    )
    assert report["classifier"] == {"episodes": 3, "false_successes": 3, "missed_successes": 0}
    assert (report["judge"], report["unaided_successes"], report["true_unaided_successes"]) == (
        "classifier",
        0,
        0,
    )
    checked = report["verdicts"]  # The third is not asked about, and is far too short to be paid.
    assert (checked["given"], checked["sampled_false"], checked["pending"]) == (2, 2, 1)
    last = EpisodeStore(classified_run / "episodes").without_images()[-1]
    assert last.rewards.tolist() == [0, 1]
    result = in_process("eval", run, "episodes=1")
    (trial,) = json.loads((classified_run / "eval/000/result.json").read_text())["trials"]
    assert result["judge"] == "simulator" and trial["steps"] > 10  # The classifier would say 2.
    result = in_process("eval", run, "episodes=2", "ended_by=classifier")
    assert (result["successes"], result["classifier"]["false_successes"]) == (0, 2)
    assert (result["judge"], result["ended_by"], result["mean_return"]) == (
        "simulator",
        "classifier",
        0,
    )
    result = in_process("eval", run, "episodes=1", "judge=classifier")
    assert (result["successes"], result["verdicts"]["sampled_false"]) == (1, 2)
    with pytest.raises(InputError, match="needs the simulator as judge"):
        in_process("eval", run, "judge=classifier", "ended_by=classifier")


def test_an_evaluation_repeats_keeps_earlier_ones_and_has_a_video(trained_run):
    stored = len(EpisodeStore(trained_run / "episodes"))
    first, again = (in_process("eval", f"run={trained_run}", "episodes=1") for _ in range(2))
    assert first == again
    assert set(first) == {
        *("episodes", "successes", "interval", "mean_return", "mean_cycle_s", "peak_force_n"),
        *("judge", "robot_minutes", "weights_sha256", "helped_resets"),
    }
    assert first["robot_minutes"] == pytest.approx(230 / 600)
    assert len(EpisodeStore(trained_run / "episodes")) == stored
    for folder in ("000", "001"):
        saved = json.loads((trained_run / "eval" / folder / "result.json").read_text())
        assert first.items() <= saved.items()
    video = cv2.VideoCapture(str(trained_run / "eval" / "000" / "video.mp4"))
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) > saved["trials"][0]["steps"]
    assert np.std(video.read()[1]) > 20


@pytest.mark.parametrize(
    ("keys", "asked", "judge"),
    [
        ("operator=keyboard", None, "simulator"),
        ("operator=none", "classifier", "classifier"),
        ("rig=fr3 operator=none", None, "classifier"),
        ("rig=fr3 operator=spacemouse", None, "operator"),
        ("rig=fr3 operator=spacemouse", "classifier", "classifier"),
    ],
)
def test_the_judge_is_the_best_that_the_rig_has_unless_one_is_named(keys, asked, judge):
    assert chosen_judge(settings(*keys.split()), asked) == judge


@pytest.mark.parametrize(
    ("judge", "cause"), [("simulator", "no simulator"), ("operator", "a person")]
)
def test_a_judge_that_is_not_there_is_refused(judge, cause):
    with pytest.raises(InputError, match=cause):
        chosen_judge(settings("rig=fr3", "operator=none"), judge)


def test_every_trial_is_stored_as_it_ends_and_a_stopped_evaluation_says_so(tiny_run, monkeypatch):
    take = RobotTrials.take

    def until_two(trials, *given):
        if len(trials.done) == 2:
            so_far = json.loads((tiny_run / "eval/001/result.json").read_text())
            assert (so_far["episodes"], so_far["finished"]) == (2, False)
            raise KeyboardInterrupt
        return take(trials, *given)

    monkeypatch.setattr(RobotTrials, "take", until_two)
    with pytest.raises(KeyboardInterrupt):
        in_process("eval", f"run={tiny_run}", "episodes=9", "checkpoint=best")
    evaluation = evaluations(RunDirectory(tiny_run))["001"]
    result, store = evaluation.load_result(), EpisodeStore(evaluation.episodes_dir)
    assert (result["trials_asked"], result["checkpoint"], result["finished"]) == (9, "best", False)
    first, second = map(store.load, store.paths)
    assert [first.steps, second.steps] == [trial["steps"] for trial in result["trials"]]
    assert first.images and set(first.weights_versions) == {result["updates"]}

    with pytest.raises(InputError, match="cannot be dropped"):
        evaluation.overrule(first.id, {"dropped": True})
    store.paths[second.id].unlink()
    with pytest.raises(InputError, match="lacks some trials"):
        evaluation.overrule(first.id, {"verdict": "success", "success_frame": 1})
    assert evaluation.load_result() == result
