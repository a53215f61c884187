import json
import re

import pytest

from builders import fingerprint, robot_rl, run_command
from robot_rl.cli.arguments import parse
from robot_rl.commands.bench.sweep import planned_jobs
from robot_rl.core.errors import InputError

TINY = """
task: {image_size_px: 32, max_steps: 50, reward: {classifier: false, key: true}}
record: {near_misses_per_success: 0}
vision: {channels: 2, augmented_copies: 0}
agent: {hidden_sizes: [8], batch_size: 16, keypoints: {per_camera: 2, first_updates: 20}}
"""


def planned(folder, line):
    return planned_jobs(folder, parse(["bench", *line.split()]).options)


@pytest.mark.slow
def test_a_sweep_runs_through_submitit_and_a_second_call_only_reports(tmp_path):
    (tmp_path / "tiny.yaml").write_text(TINY)
    folder = tmp_path / "é, bench"
    words = "bench", f"to={folder}", "--config", str(tmp_path / "tiny.yaml"), "demos=3"
    words += "agent.n_step=1,3", "minutes=[0.01]", "episodes=1"
    rows = robot_rl(*words, "hydra/launcher=submitit_local")["rows"]
    assert [row["keys"].split()[0] for row in rows] == ["agent.n_step=1", "agent.n_step=3"]
    results = [json.loads(file.read_text()) for file in sorted(folder.glob("results/*"))]
    assert [result["config"]["agent"]["n_step"] for result in results] == [1, 3]
    assert sum(results[0]["practice"]["steps"]) == 6 and "jax" in results[0]["versions"]
    assert len(list(folder.glob("recordings/*/config.yaml"))) == 1
    assert len(list(folder.glob("hydra/.submitit/*/*_log.err"))) == 2
    assert (folder / "table.md").read_text().count("| peg_insert |") == 2
    before = fingerprint(folder)
    assert robot_rl(*words)["rows"] == rows and fingerprint(folder) == before


def test_every_combination_is_a_job_of_its_own(tmp_path):
    jobs = planned(
        tmp_path, "task=peg_insert,pcb_insert seed=range(1,3) agent.hidden_sizes=[8],[8,8]"
    )
    found = {(j.settings.task.name, j.settings.seed, j.settings.agent.hidden_sizes) for j in jobs}
    assert len(found) == len({job.name for job in jobs}) == 8 and ("pcb_insert", 2, (8, 8)) in found


@pytest.mark.parametrize(
    ("line", "is_done"),
    [("minutes=[1,2]", True), ("minutes=[2,3]", False), ("minutes=[2] episodes=50", False)],
)
def test_only_a_later_budget_or_other_trials_are_left_to_do(tmp_path, line, is_done):
    (job,) = planned(tmp_path, line)
    job.result_file.parent.mkdir()
    evaluations = [{"robot_minutes": 2.0, "eval": {"episodes": 100}}]
    job.result_file.write_text(json.dumps({"format_version": 1, "evaluations": evaluations}))
    assert job.is_done() == is_done


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("task=peg_insert,peg", "peg"),
        ("agent.n_step=3,0", "agent.n_step must be"),
        ("robot_minutes=5", "minutes=[5,10]"),
        ("operator=keyboard", "unattended"),
        ("rig=fr3", "unattended"),
        ("seed=interval(1,3)", "no list of values"),
        ("report=true", "there are no results"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(tmp_path, line, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        call = parse(["bench", f"to={tmp_path}", *line.split()])
        call.command.run(call.run, call.settings, call.options)
    assert not list(tmp_path.iterdir())


def test_an_unknown_launcher_is_refused(tmp_path):
    done = run_command("bench", f"to={tmp_path}", "hydra/launcher=slurp")
    assert done.returncode == 2 and "Hydra refuses hydra/launcher=slurp" in done.stderr


def test_a_new_key_of_hydras_keeps_its_mark():
    options = parse(["bench", "+hydra.job.env_set.A=1", "+seed=1,2"]).options
    assert options["keys"] == {"+hydra.job.env_set.A": "1", "seed": "1,2"}


def test_a_job_that_fails_is_named_and_the_next_still_runs(tmp_path):
    (tmp_path / "runs").mkdir()
    for seed in (1, 2):
        (tmp_path / "runs" / f"peg_insert-default-{seed}").touch()
    done = run_command("bench", f"to={tmp_path}", "seed=1,2")
    assert done.returncode == 1 and done.stderr.count("bench: train failed") == 2
    assert "2 of 2 jobs did not finish: peg_insert-default-1" in done.stderr
