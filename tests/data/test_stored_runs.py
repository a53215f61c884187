"""Each folder in formats/ was made by the release that brought its format, and is never remade.

docs/development.md has the commands.
"""

import os
import shutil
from pathlib import Path

import pytest

from builders import in_process, robot_rl, run_command
from robot_rl import load_policy
from robot_rl.commands.info import describe_run
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings import FORMAT_VERSION

RUNS = Path(__file__).parent / "formats"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def run(request, tmp_path):
    return shutil.copytree(RUNS / f"v{request.param}", tmp_path / "run")


def test_it_opens_whole_and_trains_on_past_a_damaged_episode(run):
    before = in_process("info", f"run={run}", "verify=true")
    assert [e["kind"] for e in before["episodes"]] == ["demo"] * 3 + ["online"] * 2
    assert (before["updates"], before["damaged"]) == (120, {})
    last = max(run.glob("episodes/*.npz"))
    content = bytearray(last.read_bytes())
    content[content.index(b"images/") + 300] ^= 1  # Only reading its images finds this.
    last.write_bytes(content)
    report = robot_rl("train", f"run={run}")
    assert (report["steps"], report["damaged_episodes"]) == (60, 1) and report["updates"] > 120
    after = describe_run(RunDirectory(run), verifies=True)
    assert after["episodes"][:4] == before["episodes"][:4]
    assert (after["set_aside"], after["damaged"]) == ([f"damaged/episodes/{last.name}"], {})


def test_verify_finds_a_change_in_any_file(run):
    files = [p for p in run.rglob("*") if p.suffix in (".npz", ".safetensors", ".json")]
    assert describe_run(RunDirectory(run), verifies=True)["verified"] == len(files) > 12
    for file in files:
        content = file.read_bytes()
        if file.suffix == ".json":
            file.write_bytes(
                content.replace(b'"', b'"x', 3).replace(b'xformat_version"x', b'format_version"')
            )
        else:
            file.write_bytes(content[:-700] + bytes([content[-700] ^ 1]) + content[-699:])
        damaged = describe_run(RunDirectory(run), verifies=True)["damaged"]
        assert list(damaged) == [str(file.relative_to(run))]
        file.write_bytes(content)
    os.truncate(files[0], 10)
    done = run_command("info", f"run={run}", "verify=true")
    assert done.returncode == 1 and f"{files[0]} is damaged" in done.stdout


def test_a_run_of_a_later_release_is_refused(run):
    config = (run / "config.yaml").read_text().partition("\n")[2]
    (run / "config.yaml").write_text(f"format_version: {FORMAT_VERSION + 1}\n{config}")
    done = run_command("train", f"run={run}")
    assert done.returncode == 2 and "Upgrade robot-rl" in done.stderr


def test_a_gymnasium_run_with_an_imported_episode_and_its_exported_policy(tmp_path):
    run = f"run={shutil.copytree(RUNS / 'v1-gym', tmp_path / 'run')}"
    assert in_process("info", run, "verify=true")["damaged"] == {}
    report = in_process("train", run, "steps=25")
    assert (report["updates"], report["demo_steps"], report["episodes"]) == (15, 3, 2)
    action = load_policy(RUNS / "v1-gym-policy").act([0.6, 0.8, -1])
    assert action == pytest.approx([0.04663], abs=1e-4)
