"""Exit 2, one message that names the cause, and nothing written."""

import os
import socket

import pytest

from builders import fingerprint, free_address, run_command
from robot_rl.cli.main import main


def refused(directory, *words, **environment):
    before = fingerprint(directory)
    done = run_command(*words, cwd=directory, env=os.environ | environment)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert done.stderr.startswith("robot-rl: ") and done.stderr.count("\n") == 1, done.stderr
    assert fingerprint(directory) == before
    return done.stderr


@pytest.fixture
def refused_in_process(monkeypatch, capsys):
    """Like `refused`, but quicker, for a line that is refused while it is parsed."""
    monkeypatch.setattr("robot_rl.core.stopping.interrupt_on_signals", lambda: None)

    def run(directory, *words):
        before = fingerprint(directory)
        monkeypatch.chdir(directory)
        monkeypatch.setattr("sys.argv", ["robot-rl", *words])
        capsys.readouterr()
        status, (stdout, stderr) = main(), capsys.readouterr()
        assert (status, stdout) == (2, ""), stderr
        assert stderr.startswith("robot-rl: ") and stderr.count("\n") == 1, stderr
        assert fingerprint(directory) == before
        return stderr

    return run


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "COMMAND"),
        ("trian", "Did you mean 'train'?"),
        ("demo task=peg_insrt", "Did you mean 'peg_insert'?"),
        ("demo sede=1", "Did you mean 'seed'?"),
        ("record run=new episodes=-1", "episodes must be at least 1, not -1"),
        ("demo robot_minutes=-1", "robot_minutes must be at least 0"),
        ("demo --config absent.yaml", "cannot read absent.yaml"),
        ("demo operator=none", "demonstrations need an operator"),
        ("record run=new task.cameras=[wrist_frnt]", "Did you mean 'wrist_front'?"),
        ("eval run=absent", "there is no run at absent"),
        ("train", "train needs a directory"),
    ],
)
def test_a_bad_line_makes_no_run(refused_in_process, tmp_path, line, cause):
    assert cause in refused_in_process(tmp_path, *line.split())
    assert not list(tmp_path.iterdir())


def test_missing_weights_make_no_run(tmp_path):
    assert "there is no file" in refused(tmp_path, "demo", "vision.weights=absent")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train task.step_m=0.01", "made for another task: its task.step_m is 0.02, not 0.01"),
        ("train task.scene.slip_m=0.01", "made for another task: its task.scene.slip_m is 0"),
        ("train agent=redq", "was trained with another agent"),
        ("train classifier.confirm_frames=3", "Give that to `robot-rl classifier`"),
        ("info episode=999", "there is no episode=999"),
    ],
)
def test_a_line_that_contradicts_the_run(refused_in_process, trained_run, line, cause):
    assert cause in refused_in_process(trained_run, *line.split(), "run=.")


def test_a_run_whose_file_names_another_task(refused_in_process, classified_run):
    config = classified_run / "config.yaml"
    config.write_text(config.read_text().replace("name: peg_insert", "name: my_task", 1))
    assert "'my_task', not 'peg_insert'" in refused_in_process(
        classified_run, "train", "run=.", "task=peg_insert"
    )


def test_steps_out_of_order(classified_run):
    assert "has no checkpoint. Run `robot-rl train" in refused(classified_run, "eval", "run=.")
    (classified_run / "classifier" / "model.safetensors").unlink()
    assert "has no reward classifier" in refused(classified_run, "train", "run=.")


def test_a_folder_of_other_files(refused_in_process, tmp_path):
    (tmp_path / "thesis.tex").write_text("precious")
    assert "holds files but is not a run" in refused_in_process(tmp_path, "record", "run=.")


def test_a_damaged_classifier_with_no_backup(classified_run):
    os.truncate(classified_run / "classifier" / "model.safetensors", 1000)
    assert "model.safetensors is damaged" in refused(classified_run, "train", "run=.")


@pytest.mark.parametrize("command", ["demo", "train", "learner"])
def test_a_busy_port(classified_run, command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        link = f"link.address=tcp://127.0.0.1:{server.getsockname()[1]}"
        assert "the port is busy" in refused(classified_run, command, "run=.", link)


def test_no_gl_library(tmp_path):
    no_drivers = {"MUJOCO_GL": "egl", "__EGL_VENDOR_LIBRARY_FILENAMES": os.devnull}
    assert "apt-get install libegl1" in refused(tmp_path, "demo", **no_drivers)


def test_weights_that_cannot_be_downloaded(tmp_path, tmp_path_factory):
    empty_cache = str(tmp_path_factory.mktemp("hub"))
    no_hub = {"HF_HUB_CACHE": empty_cache, "HF_ENDPOINT": free_address().replace("tcp", "http")}
    message = refused(tmp_path, "demo", NO_PROXY="127.0.0.1", no_proxy="127.0.0.1", **no_hub)
    assert "cannot download the pretrained weights" in message and "vision.weights=PATH" in message
