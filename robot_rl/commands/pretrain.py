"""`pretrain`: offline RL on a run's stored episodes. It needs no robot and no classifier."""

from dataclasses import replace
from typing import Any

from robot_rl.core.errors import InputError
from robot_rl.core.log import log
from robot_rl.data.checkpoints import basis_of, keep_checkpoints
from robot_rl.data.external.adapt import require_mapped, task_store
from robot_rl.data.labels import load_labels
from robot_rl.data.model_files import keep_backups, restore_models
from robot_rl.data.recovery import recover_run
from robot_rl.data.run_directory import RunDirectory
from robot_rl.learner.robot_trainers import TrainerPair
from robot_rl.learner.warm_start import copy_prior
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.features import FeatureCache, fit_features

_OFFLINE_UPDATES = 2000  # Where agent.offline_updates is 0.


def pretrain(run: RunDirectory, settings: Settings) -> dict[str, Any]:
    """Saves the checkpoint that `train` resumes from, and that `eval` and `export` read."""
    updates = settings.agent.offline_updates or _OFFLINE_UPDATES
    settings = replace(settings, agent=replace(settings.agent, offline_updates=updates))
    require_mapped(run, settings)
    with run.writing():
        recover_run(run)
        restore_models(run)
        if run.has_checkpoints():
            raise InputError(
                f"{run.path} has begun training. To learn offline from its episodes, name it in "
                "another run's reuse=."
            )
        store, labels = task_store(run, settings), load_labels(run)
        episodes = store.summaries()
        if not run.encoder_file.exists():
            fit_features(run, settings, store, episodes)
        copy_prior(run, settings)
        cache = FeatureCache(run, settings, store)
        trainers = TrainerPair(settings, cache, episodes, None, labels)
        run.remember(settings)
        keep_backups(run)
        keep_checkpoints(run, trainers.checkpoints(), basis_of(run, settings))
    weights = [w for each in trainers.turns for w in each.encoder.step_weights.values()]
    for trainer in trainers.turns:
        log(str(trainer.encoder.report))
    return {"episodes": len(weights), "steps": sum(map(len, weights)), "updates": trainers.updates}
