import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from builders import SMALL_RUN, fingerprint, in_process, robot_rl, run_command
from robot_rl.cli.arguments import parse
from robot_rl.cli.commands import COMMANDS
from robot_rl.core.episode import STATE_FIELDS
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.settings import plugins

ROOT = Path(__file__).parents[2]
DOCS = "\n".join(page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])


@pytest.mark.slow
def test_demo_runs_from_nothing_and_says_where_its_pictures_are(tmp_path):
    words = "demo", "demos=3", "steps=30", "episodes=1", *SMALL_RUN
    done = run_command(*words, cwd=tmp_path)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert "of 1 autonomous trials succeeded" in done.stdout
    for label in ("Video", "Learning curve"):
        assert (tmp_path / re.search(f"{label}: (.*)", done.stdout)[1]).stat().st_size > 10_000


def test_train_spends_exactly_its_budget_at_the_utd_ratio(trained_run, training_report):
    info = in_process("info", f"run={trained_run}")
    online = [episode for episode in info["episodes"] if episode["kind"] == "online"]
    assert sum(episode["steps"] for episode in online) == training_report["steps"] == 230
    assert sum(episode["human_steps"] for episode in online) == training_report["human_steps"] > 0
    assert (info["format_version"], info["updates"]) == (1, 100 + 230)  # Cloning, then one a step.
    assert set(online[0]) == {"id", "kind", "steps", "human_steps", "end"}
    events = b"".join(path.read_bytes() for path in trained_run.glob("metrics/events.*"))
    assert b"recent/unaided_success" in events and b"recent/assisted_success" in events


def test_a_fast_run_is_decided_by_its_seed(classified_run, trained_run):
    robot_rl("train", f"run={classified_run}", "steps=230")
    again, first = (EpisodeStore(run / "episodes") for run in (classified_run, trained_run))
    for a, b in zip(again.without_images(), first.without_images(), strict=True):
        assert np.array_equal(a.actions, b.actions)


def test_info_shows_one_episode(classified_run):
    shown = in_process("info", f"run={classified_run}", "episode=0")
    assert np.shape(shown["actions"]) == (shown["steps"], 6)
    assert shown["rewards"] == [0] * (shown["steps"] - 1) + [1]
    assert {name: np.shape(rows) for name, rows in shown["state"].items()} == dict.fromkeys(
        STATE_FIELDS, (shown["steps"] + 1, 3)
    )


def test_record_adds_nothing_to_a_run_that_has_enough(classified_run):
    before = fingerprint(classified_run)
    assert robot_rl("record", f"run={classified_run}", "episodes=2")["successes"] == 5
    assert fingerprint(classified_run) == before


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        parse([name, "--help"])
    assert f"example: robot-rl {name} " in capsys.readouterr().out


def test_every_command_in_the_docs_and_the_help_is_accepted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(r"```yaml\n# (\S+\.yaml)\n(.*?)```", DOCS, re.S):
        Path(name).write_text(text)
    for example in ("press_button", "pick_and_place"):
        shutil.copytree(ROOT / "examples" / example, example)
    monkeypatch.setattr(plugins, "folders", [])
    monkeypatch.setattr(sys, "path", [*sys.path])
    first = parse(["record", "run=runs/peg"])
    first.run.remember(first.settings)
    earlier = parse(["record", "run=runs/plain"]).run
    earlier.remember(first.settings)
    earlier.checkpoints_dir.mkdir()
    (earlier.checkpoints_dir / "000000000.safetensors").touch()
    shell = "".join(re.findall(r"```sh\n(.*?)```", DOCS, re.S))
    lines = re.findall(r"^robot-rl ([a-z].*)", shell, re.M)
    assert {line.split()[0] for line in lines} == set(COMMANDS)
    for line in [*lines, *(f"{name} {command.example}" for name, command in COMMANDS.items())]:
        words = shlex.split(line.partition(" > ")[0], comments=True)
        if words[0] == "teach":
            Path("my_task.yaml").unlink(missing_ok=True)
        call = parse(words)
        assert call.command is COMMANDS[words[0]]
        Path("my_task.yaml").write_text("task: {}")  # What teach and record leave behind.
        if words[0] in ("record", "import", "demo", "train") and not call.run.path.exists():
            call.run.remember(call.settings)


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in anchors, (page.name, path, anchor)


def test_a_config_file_may_be_in_the_home_folder_when_runs_are_compared(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "page.yaml").write_text("console: {port: 8123}")
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.yaml").write_text("format_version: 1")
    call = parse(["console", "run=~/a", "run=~/b", "--config=~/page.yaml"])
    assert (len(call.options["runs"]), call.settings.console.port) == (2, 8123)
