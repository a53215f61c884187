"""What a checkpoint depends on is restored, or the command refuses and names it."""

import re
import shutil
from pathlib import Path

import pytest

from builders import fingerprint, in_process, run_command
from robot_rl import load_policy
from robot_rl.cli.arguments import parse
from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict

SAMPLES = Path(__file__).parent / "formats"
ENCODER, CLASSIFIER = "encoder.safetensors", "classifier/model.safetensors"
SCORES, CHECKPOINT = "classifier/scores.json", "checkpoints/000000120.safetensors"


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    run = shutil.copytree(SAMPLES / "v1", tmp_path_factory.mktemp("resumed") / "run")
    assert in_process("learner", f"run={run}")["updates"] == 120
    return run


@pytest.fixture
def run(resumed, tmp_path):
    return shutil.copytree(resumed, tmp_path / "run")


@pytest.fixture
def old_run(tiny_run):
    """A run with no manifest, and with backups of its models."""
    (tiny_run / "spare").mkdir()
    for name in (ENCODER, CLASSIFIER, SCORES):
        shutil.copy(tiny_run / name, tiny_run / "spare")
    return tiny_run


def swap(file):
    """Replaces a model's file with another that is valid in itself."""
    if file.suffix == ".json":
        file.write_text('{"format_version": 1, "rejudged": {}, "probabilities": {}}')
        return
    own = load_state_dict(file)
    metadata = own.metadata | (
        {"threshold_logit": 9.0} if "threshold_logit" in own.metadata else {}
    )
    save_state_dict(file, StateDict({name: -array for name, array in own.arrays.items()}, metadata))


def edit(run, old, new):
    text = (config := run / "config.yaml").read_text()
    assert old in text
    config.write_text(text.replace(old, new, 1))


def named(run):
    return list(in_process("info", f"run={run}", "verify=true")["damaged"])


def export(run):
    in_process("export", f"run={run}", "format=policy", f"to={run.parent / 'policy'}")
    return run.parent / "policy"


@pytest.mark.parametrize("harm", [Path.unlink, swap])
@pytest.mark.parametrize("name", [ENCODER, CLASSIFIER, SCORES])
def test_a_model_is_named_and_then_restored(run, name, harm):
    original, backups = (run / name).read_bytes(), fingerprint(run / "spare")
    harm(run / name)
    assert named(run) == [name]
    export(run)
    assert (run / name).read_bytes() == original and fingerprint(run / "spare") == backups
    assert named(run) == []


@pytest.mark.parametrize("harm", [Path.unlink, swap])
@pytest.mark.parametrize("name", [ENCODER, CLASSIFIER])
@pytest.mark.parametrize("command", ["train", "learner", "eval", "demo", "classifier"])
def test_with_no_good_backup_each_command_refuses(run, command, name, harm):
    harm(run / name)
    swap(run / "spare" / Path(name).name)
    before = fingerprint(run)
    if (command, name) == ("classifier", CLASSIFIER):  # As the others advise.
        in_process(command, f"run={run}")
        assert named(run) == []
        return
    with pytest.raises(InputError, match=re.escape(name)):
        in_process(command, f"run={run}")
    assert fingerprint(run) == before


def test_a_run_without_checksums_resumes_on_its_backup_encoder(old_run):
    original = (old_run / ENCODER).read_bytes()
    (old_run / ENCODER).unlink()
    (old_run / SCORES).unlink()
    swap(old_run / CLASSIFIER)
    assert named(old_run) == [CLASSIFIER, SCORES, ENCODER]
    done = run_command("train", f"run={old_run}")
    assert done.returncode == 0 and f"{ENCODER} is restored" in done.stderr
    for name in (ENCODER, CLASSIFIER, SCORES):
        assert (old_run / name).read_bytes() == (SAMPLES / "v1" / name).read_bytes()
    assert (old_run / "spare" / ENCODER).read_bytes() == original and named(old_run) == []


def test_without_checksums_nothing_is_refitted_and_no_backup_is_overwritten(old_run):
    swap(old_run / ENCODER)
    with pytest.raises(InputError, match="either may be right"):
        in_process("learner", f"run={old_run}")
    assert (old_run / "spare" / ENCODER).read_bytes() == (SAMPLES / "v1" / ENCODER).read_bytes()
    shutil.rmtree(old_run / "spare")
    (old_run / ENCODER).unlink()
    with pytest.raises(InputError, match=ENCODER):
        in_process("learner", f"run={old_run}")
    assert not (old_run / ENCODER).exists()


def test_the_advice_for_a_lost_encoder_works(run):
    for file in (run / ENCODER, run / "spare" / ENCODER):
        file.unlink()
    with pytest.raises(InputError, match=r"delete \S+checkpoints, and run `robot-rl classifier"):
        in_process("learner", f"run={run}")
    shutil.rmtree(run / "checkpoints")
    in_process("classifier", f"run={run}")
    assert in_process("learner", f"run={run}")["updates"] == 120 and named(run) == []


def test_the_checkpoint_replaces_a_lost_manifest(run):
    (run / "manifest.json").unlink()
    for file in (run / ENCODER, run / "spare" / ENCODER):
        swap(file)
    shutil.rmtree(run / "cache")
    edit(run, "step_m: 0.02", "step_m: 0.005")
    assert named(run) == ["config.yaml", ENCODER, "manifest.json"]


def test_another_runs_checkpoint_is_refused(run):
    own = load_state_dict(run / CHECKPOINT)
    own.metadata["basis"]["encoder_sha256"] = "0" * 64
    save_state_dict(run / CHECKPOINT, own)
    assert named(run) == [CHECKPOINT]
    for command in ("train", "eval"):
        with pytest.raises(InputError, match=f"{CHECKPOINT} .* with another {ENCODER}"):
            in_process(command, f"run={run}")


def test_an_earlier_run_is_held_to_its_checksums_too(run, tiny_run):
    shutil.rmtree(run / "spare")
    shutil.rmtree(tiny_run / "checkpoints")
    for key, name in (("init", ENCODER), ("reuse", SCORES)):
        swap(run / name)
        with pytest.raises(InputError, match=re.escape(str(run / name))):
            in_process("learner", f"run={tiny_run}", f"{key}={run}")
    edit(run, "step_rad: 0.1", "step_rad: 0.05")
    with pytest.raises(InputError, match=r"was edited: its task\.step_rad"):
        parse(["train", f"run={tiny_run}", f"reuse={run}"])


def test_a_swapped_part_of_an_exported_policy_is_refused(run, tmp_path):
    old = shutil.copytree(SAMPLES / "v1-gym-policy", tmp_path / "old")
    for file in (export(run) / ENCODER, old / "weights.safetensors"):
        load_policy(file.parent)
        swap(file)
        with pytest.raises(InputError, match=file.name):
            load_policy(file.parent)


@pytest.mark.parametrize("which", ["run", "old_run"])
@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("episodes/00000[234]-*", 3),
        ("episodes/000000-*", 1),
        ("episodes/*", 5),
        (CHECKPOINT, 1),
        ("checkpoints/best/*", 1),
        ("classifier/*", 3),
    ],
)
def test_verify_names_what_is_missing(request, which, pattern, count):
    run = request.getfixturevalue(which)
    assert named(run) == []
    for file in (gone := sorted(run.glob(pattern))):
        file.unlink()
    found = named(run)
    assert len(found) == count
    assert all(any(file.match(name) for file in gone) for name in found)


def test_the_last_episode_is_missed_until_its_line_is_deleted(run, capsys):
    copy = shutil.copytree(
        run, run.with_name("linked"), copy_function=lambda a, b: Path(b).hardlink_to(a)
    )
    in_process("record", f"run={run}", "episodes=4")
    assert named(run) == named(copy) == []
    (last := max(run.glob("episodes/*.npz"))).unlink()
    in_process("learner", f"run={run}")
    assert last.name in capsys.readouterr().err and named(run) == [f"episodes/{last.name}"]
    index = run / "episodes.txt"
    index.write_text(index.read_text().replace(f"{last.name}\n", ""))
    assert named(run) == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("step_m: 0.02", "step_m: 0.005", "task.step_m is 0.005, not 0.02"),
        ("control_hz: 10.0", "control_hz: 20.0", "task.control_hz is 20.0, not 10.0"),
        ("[wrist_front, wrist_back]", "[wrist_back, wrist_front]", "task.cameras is ['wrist_back'"),
        ("crops: {}", "crops: {wrist_back: [0, 0, 0.5, 0.5]}", "task.crops.wrist_back is [0"),
        ("channels: 2", "channels: 4", "vision.channels is 4, not 2"),
        ("hidden_sizes: [8]", "hidden_sizes: [9]", "agent.hidden_sizes is [9], not [8]"),
        ("force_n: 75.0", "force_n: 90.0", "task.limits.force_n is 75.0, not 90.0"),
    ],
)
def test_an_edited_config_is_refused_by_key_and_values(run, old, new, cause):
    edit(run, old, new)
    assert named(run) == ["config.yaml"]
    for command in ("record", "classifier", "train", "learner", "actor", "eval", "export"):
        with pytest.raises(InputError, match=re.escape(cause)):
            parse([command, f"run={run}"])


@pytest.mark.parametrize(
    ("old", "new"),
    [("control_hz: 10.0", "control_hz: 20.0"), ("image_size_px: 32", "image_size_px: 64")],
)
def test_without_checksums_the_episodes_show_an_edit(old_run, old, new):
    edit(old_run, old, new)
    with pytest.raises(InputError, match=f"task.{new.replace(':', ' is')}, not {old.split()[1]}"):
        parse(["train", f"run={old_run}"])


def test_other_edits_are_taken_up(run):
    for old, new in (("steps: 60", "steps: 70"), ("force_n: 75.0", "force_n: 50.0")):
        edit(run, old, new)
    settings = parse(["train", f"run={run}"]).settings
    assert (settings.steps, settings.task.limits.force_n, named(run)) == (70, 50, [])


def test_classifier_takes_up_an_edit_of_its_own_settings(run):
    edit(run, "confirm_frames: 2", "confirm_frames: 3")
    with pytest.raises(InputError, match=r"classifier\.confirm_frames is 3, not 2"):
        parse(["train", f"run={run}"])
    assert in_process("classifier", f"run={run}")["confirm_frames"] == 3
    assert named(run) == []
