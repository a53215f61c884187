"""Maps an imported episode onto the robot's task. The stored file stays as it was recorded."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from robot_rl.core.actions import CLOSE, OPEN, state_key
from robot_rl.core.episode import STAGES_FIELD, Episode
from robot_rl.core.errors import Damaged, InputError
from robot_rl.core.images import crop_and_resize
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external import mapping
from robot_rl.data.external.action_scale import UNCHECKED, disagreement, steps_of
from robot_rl.data.external.serl.frame_bug import without_frame_bug
from robot_rl.data.external.serl.state import EULER
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.schema.exchange import ImportedSettings
from robot_rl.settings.schema.root import RecordSettings, Settings
from robot_rl.settings.schema.task import TaskSettings

_OPEN_FROM, _GRIP_THRESHOLD, _MOVING_BY = 0.85, 0.5, 0.02
_MIN_WIDEST, _MAX_WIDEST = 0.1, 1.1  # Outside these, an opening is in metres or counts.


def for_task(settings: Settings) -> Callable[[Episode], Episode]:
    return functools.partial(as_task_episode, task=settings.task, rules=settings.imported)


def task_store(run: RunDirectory, settings: Settings) -> EpisodeStore:
    require_mapped(run, settings)
    return EpisodeStore(run.episodes_dir, for_task(settings))


def require_mapped(run: RunDirectory, settings: Settings) -> None:
    """Refuses imported episodes that this run's mapping does not fit, also those of `reuse`."""
    reused = [RunDirectory(Path(path)).episodes_dir for path in settings.reuse or ()]
    folders = [run.episodes_dir, *([run.prior_dir] if run.checkpoints_dir.exists() else reused)]
    episodes = (each for folder in folders for each in imported_episodes(EpisodeStore(folder)))
    if problem := action_mismatch(episodes, settings):
        raise InputError(problem)


def imported_episodes(store: EpisodeStore) -> Iterator[Episode]:
    """Yields the imported episodes as recorded, without images. It skips damaged ones."""
    for summary in store.summaries():
        if summary.is_imported:
            with contextlib.suppress(Damaged):
                yield store.load_without_images(summary.id)


def action_mismatch(episodes: Iterable[Episode], settings: Settings) -> str | None:
    """Checks the actions of each source, then of all together, since one may be too short."""
    by_source, rules = defaultdict(list), settings.imported
    for episode in episodes:
        assert episode.origin
        mapped = as_task_episode(episode, settings.task, rules)
        if rules.check_actions and not episode.origin.labelled:
            size = settings.task.layout.size
            actions = mapping.mapped_actions(without_frame_bug(episode, settings.task), rules, size)
            by_source[episode.origin.source].append(steps_of(mapped, actions, settings))
    if len(by_source) > 1:
        by_source["all imported episodes"] = [each for own in by_source.values() for each in own]
    for source, own in by_source.items():
        if problem := disagreement(own, settings):
            return f"the actions of {source} {problem} {UNCHECKED}"
    return None


def as_task_episode(episode: Episode, task: TaskSettings, rules: ImportedSettings) -> Episode:
    origin = episode.origin
    assert origin
    mapping.require_known_names(rules, task.cameras, task.state_sizes)
    sources = mapping.camera_sources(episode, rules, task.cameras)
    if episode.direction not in task.directions:
        raise mapping.mismatch(episode, "goes backward, and there is no task.backward.")
    if origin.labelled:  # Only its frames are used.
        state = {n: np.zeros((episode.steps + 1, s), "f4") for n, s in task.state_sizes.items()}
        actions = np.zeros((episode.steps, task.layout.size), np.float32)
    else:
        episode = without_frame_bug(episode, task)
        state, actions = _state_and_actions(episode, task, rules)
    totals = np.cumsum([0, *(stage.pay for stage in task.reward.stages or ())], dtype=np.float32)
    stages = state.get(STAGES_FIELD)
    earned = None if stages is None else totals.take(stages[:, 0].astype(int), mode="clip")
    return replace(
        episode,
        task=task.name,
        period_s=task.period_s,
        images={
            n: _sized(episode.images[s], task, n) for n, s in sources.items() if episode.images
        },
        image_times_s={name: episode.image_times_s[source] for name, source in sources.items()},
        crops=dict(task.crops),
        axes=task.axes,
        state=state,
        tool_poses=_tool_poses(episode, state, task),
        actions=actions,
        proposals=np.full_like(actions, np.nan),
        stage_rewards=None if earned is None else np.diff(earned),
        origin=replace(origin, names={}),
    ).ended(episode.end)


def _state_and_actions(
    episode: Episode, task: TaskSettings, rules: ImportedSettings
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    if not np.isclose(episode.period_s, task.period_s, rtol=0.05):
        rates = f"{1 / episode.period_s:g} Hz, and task.control_hz is {task.control_hz:g}"
        raise mapping.mismatch(episode, f"was recorded at {rates}. They must be the same.")
    known, layout = dict(episode.state), task.layout
    actions = mapping.mapped_actions(episode, rules, layout.size).clip(-1, 1).astype(np.float32)
    for arm in layout.arms:
        if (euler := known.get(state_key(arm, EULER))) is not None:
            known[state_key(arm, "rotation_rad")] = Rotation.from_euler("xyz", euler).as_rotvec()
    for arm, column in zip(layout.gripper_arms, layout.gripper_columns, strict=True):
        name = state_key(arm, "gripper_opening")
        opening = mapping.mapped_fields(episode, rules, {name: 1})[name]
        if opening.max() > _MAX_WIDEST or (opening.min() > 0.03 and opening.max() < _MIN_WIDEST):
            problem = f"has a {name} of up to {opening.max():g}, where open is 1."
            raise mapping.mismatch(
                episode, f"{problem} Scale it: imported.fields.{name}='NAME * 12.5'."
            )
        closed = known.get(state_key(arm, "gripper_closed"))
        was_closed = opening[0, 0] < _OPEN_FROM if closed is None else closed[0, 0] > 0
        actions[:, column], closed = _commands(actions[:, column], was_closed)
        moving = np.abs(np.diff(opening, axis=0, prepend=opening[:1])) > _MOVING_BY
        known.setdefault(state_key(arm, "gripper_closed"), closed)
        known.setdefault(state_key(arm, "gripper_moving"), moving.astype(np.float32))
    return mapping.mapped_fields(replace(episode, state=known), rules, task.state_sizes), actions


def _commands(requested: np.ndarray, is_closed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Keeps the gripper commands that change its state. Also returns if it is closed, by frame."""
    commands, closed = np.zeros_like(requested), [is_closed]
    for step, command in enumerate(requested):
        change = OPEN if closed[-1] else CLOSE
        commands[step] = change * (change * command >= _GRIP_THRESHOLD)
        closed.append(closed[-1] != bool(commands[step]))
    return commands, np.array(closed, np.float32)[:, None]


def _sized(frames: np.ndarray, task: TaskSettings, camera: str) -> np.ndarray:
    """Crops and resizes frames for the task. A square frame is taken to be cropped already."""
    crop = None if frames.shape[1] == frames.shape[2] else task.crops.get(camera)
    return np.stack([crop_and_resize(frame, crop, task.image_size_px) for frame in frames])


def _tool_poses(episode: Episode, state: dict[str, np.ndarray], task: TaskSettings) -> np.ndarray:
    """The recorded tool poses, or else poses reconstructed from the task's start pose."""
    poses = episode.tool_poses
    if poses.shape[1] == 7 * len(task.arms):
        return poses
    columns = []
    for arm, reset in enumerate(task.starts(episode.direction)):
        shift_m, turn_rad = (state[state_key(arm, name)] for name in ("position_m", "rotation_rad"))
        start = reset.start
        columns += [
            start.position_m + start.rotation.apply(shift_m),
            (start.rotation * Rotation.from_rotvec(turn_rad)).as_quat(),
        ]
    return np.hstack(columns)


def classifier_frames(
    episode: Episode, labels: np.ndarray, record: RecordSettings
) -> np.ndarray | None:
    """The frames that the classifier may train on, or None if the labels would mislead it."""
    frames = np.arange(episode.steps + 1)
    if episode.origin is None:
        return frames
    if episode.origin.labelled == "after":
        frames = frames[1:]
    elif episode.origin.labelled or episode.origin.last_frame_missing:
        frames = frames[:-1]
    if episode.end == "success" and not labels[frames].any():
        return None
    if episode.end == "success":  # The label may be late, so frames just before it are unsure.
        frames = frames[labels[frames] | (frames < episode.settled_frame(record.settled_m))]
    # Other tools stop at the first frame of success, and ours must see several in a row.
    is_held = labels[frames[-1]] and not episode.origin.labelled
    repeats = max(2 - len(frames), (record.hold_frames - labels[frames].sum()) * is_held, 0)
    return np.pad(frames, (0, repeats), mode="edge")
