"""The layout of a run's directory, its lock, and its stored settings."""

import contextlib
import os
import zlib
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import filelock
import yaml

from robot_rl import __version__
from robot_rl.core.errors import InputError, argument
from robot_rl.core.files import DAMAGED_FOLDER, write_atomically
from robot_rl.data.checkpoint_files import checkpoint_files
from robot_rl.data.episode_list import update_list
from robot_rl.data.episode_store import has_own_episodes
from robot_rl.data.manifest import ManifestFile
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.compatibility import fixed_values, limit_values
from robot_rl.settings.schema.gym import AnySettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import as_tree
from robot_rl.settings.yaml_io import as_yaml

_RECORDED_LIBRARIES = ("jax", "mujoco", "numpy", "torch")


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.yaml"
        self.episodes_dir = path / "episodes"
        self.importing_dir = path / ".importing"
        self.imports_dir = path / "imports"
        self.prior_dir = path / "prior"
        self.reviews_dir = path / "reviews"
        self.encoder_file = path / "encoder.safetensors"
        self.classifier_file = path / "classifier" / "model.safetensors"
        self.classifier_report_file = path / "classifier" / "report.json"
        self.scores_file = path / "classifier" / "scores.json"
        self.checkpoints_dir = path / "checkpoints"
        self.best_dir = self.checkpoints_dir / "best"
        self.eval_dir = path / "eval"
        self.metrics_dir = path / "metrics"
        self.curve_file = self.metrics_dir / "learning_curve.png"
        self.learner_log_file = self.metrics_dir / "learner.jsonl"
        self.outbox_dir = path / "outbox"
        self.sent_dir = path / "sent"
        self.damaged_dir = path / DAMAGED_FOLDER
        self.backup_dir = path / "spare"
        self.cache_dir = path / "cache"
        self.manifest = ManifestFile(path / "manifest.json", self.backup_dir / ".lock")

    def name_of(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix()

    def backup_of(self, file: Path) -> Path:
        return self.backup_dir / file.name

    def has_had(self, model_file: Path) -> bool:
        return model_file.exists() or self.backup_of(model_file).exists()

    def has_checkpoints(self) -> bool:
        return bool(checkpoint_files(self.checkpoints_dir) or checkpoint_files(self.best_dir))

    def is_tied_to_task(self) -> bool:
        """Whether the run holds data that fixes its task. Imported episodes do not."""
        has_models = self.has_checkpoints() or self.has_had(self.encoder_file)
        return has_models or has_own_episodes(self.episodes_dir)

    def review_file(self, episode_id: str) -> Path:
        return self.reviews_dir / f"{episode_id}.json"

    @contextlib.contextmanager
    def writing(self, part: Path | None = None) -> Iterator[None]:
        """Makes this process the only writer of the run, or of a folder with a lock of its own."""
        folder = part or self.path
        lock = filelock.FileLock(folder / ".lock", timeout=0)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"another robot-rl command is writing to {folder}. Wait for it, or stop it."
            ) from None
        except OSError as error:
            raise InputError(f"cannot write to run={self.path}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def remember(self, settings: AnySettings) -> None:
        """Writes config.yaml, and records the fixed keys and the widest limits in the manifest."""
        stamp = {"format_version": FORMAT_VERSION, "versions": versions()}
        tree, before = as_tree(settings), self.stored_tree()
        write_atomically(self.config_file, as_yaml(stamp) + _remembered(settings))
        with self.manifest.editing() as manifest:
            widest = (manifest.limits or limit_values(before)) if self.is_tied_to_task() else {}
            manifest.settings, manifest.limits = fixed_values(tree), widest or limit_values(tree)
        update_list(self.episodes_dir)

    def stored_tree(self) -> dict:
        """The content of config.yaml, unvalidated, or an empty dict if it cannot be read."""
        with contextlib.suppress(FileNotFoundError, yaml.YAMLError):
            return yaml.safe_load(self.config_file.read_bytes()) or {}
        return {}

    def remembers(self, settings: Settings) -> bool:
        is_listed = self.manifest.load().settings in ({}, fixed_values(as_tree(settings)))
        return is_listed and self.config_file.read_bytes().endswith(_remembered(settings))

    def link_address(self, settings: Settings) -> str:
        """The learner's address. By default each run has its own port, below the ephemeral ones."""
        port = 20_000 + zlib.crc32(os.fsencode(self.path.resolve())) % 10_000
        return settings.link.address or f"tcp://127.0.0.1:{port}"

    def require_classifier(self, settings: Settings) -> None:
        if settings.task.reward.classifier and not self.has_had(self.classifier_file):
            raise InputError(
                f"{self.path} has no reward classifier ({self.name_of(self.classifier_file)}). Run "
                f"`robot-rl record`, then `robot-rl classifier`, with {argument('run', self.path)}."
            )


def versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _RECORDED_LIBRARIES}
    return {"robot-rl": __version__} | libraries


def _remembered(settings: AnySettings) -> bytes:
    tree = as_tree(settings)
    tree.pop("console", None)  # Who may reach the robot is decided anew each time.
    return as_yaml(tree)
