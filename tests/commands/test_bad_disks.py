"""A disk that takes no writes is found before the arm moves, and never costs a result."""

import contextlib
import resource
import shutil
import subprocess

import numpy as np
import pytest

from builders import COMMAND, DEADLINE_S, fingerprint, in_process
from robot_rl.cli.arguments import parse
from robot_rl.commands import evaluate
from robot_rl.core.errors import InputError
from robot_rl.data import video
from robot_rl.rollout import session

MOUNTS = {
    "Read-only file system": "mount --bind $PWD $PWD && mount -o remount,bind,ro $PWD",
    "No space left": "mount -t tmpfs -o size=8m none $PWD && cp -r . $PWD && "
    "! cat /dev/zero > $PWD/filler",
}


@pytest.fixture
def no_rig(monkeypatch):
    monkeypatch.setattr(session, "open_rig", lambda *_: pytest.fail("the rig was opened"))


@pytest.mark.parametrize("cause", MOUNTS)
@pytest.mark.parametrize("command", ["eval", "record", "train", "teach"])
def test_a_real_mount_is_refused_at_once(tiny_run, command, cause):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs user namespaces")
    keys = [f"to={tiny_run}/task.yaml"] if command == "teach" else [f"run={tiny_run}"]
    script = f'{MOUNTS[cause]} && cd / && exec "$@"'
    words = ["unshare", "-rm", "sh", "-c", script, "sh", *COMMAND, command, *keys, "min_free_mb=0"]
    done = subprocess.run(words, cwd=tiny_run, capture_output=True, text=True, timeout=DEADLINE_S)
    said = done.stderr.splitlines()[-1]
    assert done.returncode == 2 and "cannot write" in said and str(tiny_run) in said
    assert cause in said or command == "teach"


@pytest.mark.parametrize(
    ("command", "folder"), [("eval", "eval"), ("record", "reviews"), ("train", "outbox")]
)
def test_so_is_one_folder_of_the_run(tiny_run, no_rig, command, folder):
    shutil.rmtree(tiny_run / folder, ignore_errors=True)
    (tiny_run / folder).symlink_to(tiny_run / "unplugged")
    before = fingerprint(tiny_run)
    with pytest.raises(InputError, match=f"cannot write to {tiny_run / folder}"):
        in_process(command, f"run={tiny_run}")
    assert fingerprint(tiny_run) == before


def test_eval_refuses_a_nearly_full_disk(tiny_run, no_rig):
    with pytest.raises(InputError, match=r"nearly full.*min_free_mb"):
        in_process("eval", f"run={tiny_run}", "min_free_mb=1e9")


@contextlib.contextmanager
def room_for(size_bytes):
    """A longer write fails with no file's name, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(("left_bytes", "lost"), [(10, "result.json"), (5000, "video.mp4")])
def test_a_disk_that_fills_up_during_the_trials_costs_only_its_file(
    tiny_run, monkeypatch, capsys, left_bytes, lost
):
    summarise = evaluate.summarise
    with contextlib.ExitStack() as later:

        def fill_and_summarise(*given):
            later.enter_context(room_for(left_bytes))
            return summarise(*given)

        monkeypatch.setattr(evaluate, "summarise", fill_and_summarise)
        shutil.rmtree(tiny_run / "eval", ignore_errors=True)
        outcome = parse(["eval", f"run={tiny_run}", "episodes=1"]).carry_out()
    assert outcome.exit_code == 1 and "of 1 autonomous trials" in outcome.text
    assert str(tiny_run / "eval" / "000" / lost) in capsys.readouterr().err
    kept = [file.name for file in (tiny_run / "eval" / "000").glob("[!.]*.*")]
    assert kept == ([] if lost == "result.json" else ["result.json"])


def test_a_video_that_was_cut_short_is_deleted(tmp_path):
    frames = list(np.random.default_rng(0).integers(256, size=(5, 64, 64, 3), dtype=np.uint8))
    with room_for(500), pytest.raises(OSError, match=r"clip\.mp4"):
        video.write_video(tmp_path / "clip.mp4", frames, 10)
    assert not list(tmp_path.iterdir())
