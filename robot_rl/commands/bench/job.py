"""One resumable job of a sweep: record, classifier, train and eval for one set of keys."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from robot_rl.core.errors import RobotRlError, Stopped
from robot_rl.core.files import read_json, write_json
from robot_rl.core.log import log
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.run_directory import RunDirectory, versions
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import as_tree

FORMAT_VERSION = 1
SWEEP_VARIABLE = "ROBOT_RL_IN_SWEEP"  # A key of a sweep need not matter to each of its jobs.
_NOT_FOR_RECORDING = ("agent", "operator", "init", "reuse", "pace")
_OF_EPISODE = ("steps", "human_steps", "end")


@dataclass(frozen=True)
class Job:
    folder: Path
    keys: dict[str, str]  # As they were typed.
    files: tuple[Path, ...]  # Given as --config.
    settings: Settings
    minutes: tuple[float, ...]
    demos: int
    trials: int

    @property
    def variant(self) -> str:
        """The keys that distinguish this job from others with the same task and seed."""
        return self._described(self.keys)

    @property
    def name(self) -> str:
        return self._named(self.variant)

    @property
    def result_file(self) -> Path:
        return self.folder / "results" / f"{self.name}.json"

    def is_done(self) -> bool:
        return not self._remaining(self._evaluations())

    def run(self) -> None:
        run, evaluations = self.folder / "runs" / self.name, self._evaluations()
        for minutes in self._remaining(evaluations):
            log(f"bench: {self.name}, to {minutes:g} robot minutes")
            if not run.exists():
                _link_folder(self._recording(), run)
            train = _command("train", run, *self._words(self.keys), f"robot_minutes={minutes}")
            del train["actors"]
            ending = [f"ended_by={by}"] if (by := self.settings.trials_ended_by) else []
            trials = _command("eval", run, f"episodes={self.trials}", "pace=fast", *ending)
            evaluations[minutes] = {"robot_minutes": minutes, "eval": trials, "train": train}
            self._save(RunDirectory(run), evaluations)

    def _remaining(self, evaluations: dict[float, dict]) -> list[float]:
        """The budgets still to evaluate. Training cannot go back, so earlier ones are final."""
        last = max(evaluations, default=-1)
        is_same = last in evaluations and evaluations[last]["eval"]["episodes"] == self.trials
        return sorted({m for m in self.minutes if m > last or (m == last and not is_same)})

    def _recording(self) -> Path:
        """Records the demonstrations, once for all jobs that would record the same ones."""
        keys = {
            key: value
            for key, value in self.keys.items()
            if key.partition(".")[0] not in _NOT_FOR_RECORDING or key.startswith("operator.")
        }
        run = RunDirectory(self.folder / "recordings" / self._named(self._described(keys)))
        with filelock.FileLock(f"{run.path}.lock"):
            if not run.classifier_report_file.exists():
                words = *self._words(keys), "operator=scripted", f"episodes={self.demos}"
                _command("record", run.path, *words, "record.check=false")
                if self.settings.task.reward.classifier:
                    _command("classifier", run.path)
        return run.path

    def _described(self, keys: dict[str, str]) -> str:
        words = [f"{key}={keys[key]}" for key in sorted(keys.keys() - {"task", "seed"})]
        words += [f"{file.name}#{zlib.crc32(file.read_bytes()):08x}" for file in self.files]
        return " ".join(words + [f"demos={self.demos}"] * (self.demos != 20)) or "default"

    def _named(self, variant: str) -> str:
        name = f"{self.settings.task.name}-{variant}"
        if (safe := re.sub(r"[^\w.=-]+", "_", name, flags=re.ASCII)[:80]) != name:
            safe += f"-{zlib.crc32(name.encode()):08x}"
        return f"{safe}-{self.settings.seed}"

    def _words(self, keys: dict[str, str]) -> list[str]:
        words = [f"{key}={value}" for key, value in keys.items()]
        return words + [f"--config={file}" for file in self.files]

    def _evaluations(self) -> dict[float, dict]:
        if not self.result_file.exists():
            return {}
        found = read_json(self.result_file, FORMAT_VERSION)["evaluations"]
        return {each["robot_minutes"]: each for each in found}

    def _save(self, run: RunDirectory, evaluations: dict[float, dict]) -> None:
        online = [e for e in EpisodeStore(run.episodes_dir).summaries() if e.kind == "online"]
        as_typed = {key: self.keys[key] for key in ("init", "reuse") if key in self.keys}
        result = {
            "format_version": FORMAT_VERSION,
            "task": self.settings.task.name,
            "variant": self.variant,
            "seed": self.settings.seed,
            "versions": versions(),
            "machine": f"{platform.machine()}, {os.cpu_count()} cores",
            "config": as_tree(self.settings) | as_typed,
            "evaluations": [evaluations[minutes] for minutes in sorted(evaluations)],
            "practice": {name: [getattr(e, name) for e in online] for name in _OF_EPISODE},
        }
        write_json(self.result_file, result, indent=None)


def _link_folder(source: Path, target: Path) -> None:
    """Copies a run with hard links, which is safe since a run never changes a file in place."""

    def link(old: str, new: str) -> None:
        try:
            os.link(old, new)
        except OSError:
            shutil.copy(old, new)

    shutil.rmtree(partial := target.with_name(f".{target.name}"), ignore_errors=True)
    shutil.copytree(source, partial, copy_function=link, ignore=shutil.ignore_patterns(".lock"))
    partial.rename(target)


def _command(name: str, run: Path, *words: str) -> dict[str, Any]:
    line = [sys.executable, "-P", "-m", "robot_rl", name, f"run={run}", *words, "--json"]
    env = os.environ | {SWEEP_VARIABLE: "1"}
    with subprocess.Popen(line, stdout=subprocess.PIPE, env=env) as process:
        try:
            output = process.communicate()[0]
        finally:
            process.terminate()
            process.wait()
    if process.returncode == Stopped.exit_code:
        raise KeyboardInterrupt
    if process.returncode:
        raise RobotRlError(f"{name} failed for {run}.")
    return json.loads(output)
