"""`train`: runs a learner and an actor as two processes, and stops them together."""

import contextlib
import time
from typing import Any

from robot_rl.commands.workers import Worker, end
from robot_rl.core.stopping import StopRequest
from robot_rl.core.terminal import Relay
from robot_rl.data.disk import Disk
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external.mapping import require_mapped
from robot_rl.data.labels import load_labels
from robot_rl.data.metrics import online_steps
from robot_rl.data.model_files import restore_models
from robot_rl.data.recovery import recover_run
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.envs.sim.gl import choose_gl_backend
from robot_rl.settings.schema.root import Settings
from robot_rl.transport.link import ActorEnd, LearnerEnd
from robot_rl.vision.pretrained import load_backbone, require_same_backbone

_POLL_S = 0.05
_CLOSING_S = 10.0  # For the actor to close its rig, once the learner has finished.
_CHECK_EVERY_S = 5.0


def check_machine(run: RunDirectory, settings: Settings) -> None:
    """Finds what would stop training, before anything is written or moved."""
    for kind in (LearnerEnd, ActorEnd):
        kind(run.link_address(settings), settings.link.keys).close()
    if not settings.rig.real:
        choose_gl_backend()
    pretrained = load_backbone(settings.vision)
    restore_models(run)
    if run.encoder_file.exists():
        require_same_backbone(pretrained, load_state_dict(run.encoder_file))


def train(run: RunDirectory, settings: Settings) -> dict[str, Any]:
    require_mapped(run, settings)
    run.require_classifier(settings)
    Disk(run.path, settings.min_free_mb).wait_for_space()
    with run.writing():
        recover_run(run)
        check_machine(run, settings)
        if settings.task.reward.classifier:
            load_state_dict(run.classifier_file)
        load_labels(run)
        needs_actor = _has_budget(run, settings)
        run.remember(settings)
    started_s, actor = time.monotonic(), None
    workers: list[Worker] = []
    with StopRequest() as stop, contextlib.ExitStack() as stack:
        # An arm with no bridge is armed and paused at this terminal.
        relay = stack.enter_context(contextlib.closing(Relay())) if settings.rig.limits else None
        try:
            if needs_actor:
                workers.append(actor := Worker("actor", run, settings, relay))
            workers.append(learner := Worker("learner", run, settings))
            checked_s = time.monotonic()
            while not (stop.requested() or learner.has_finished()):
                if relay:
                    relay.pass_on()
                is_idle = actor is None or actor.has_finished()
                if is_idle and time.monotonic() - checked_s > _CHECK_EVERY_S:
                    checked_s = time.monotonic()
                    if _has_budget(run, settings):  # The learner has quarantined an episode.
                        workers.insert(0, actor := Worker("actor", run, settings, relay))
                time.sleep(_POLL_S)
            deadline_s = time.monotonic() + _CLOSING_S
            while actor and actor.process.poll() is None and time.monotonic() < deadline_s:
                if stop.requested():
                    break
                time.sleep(_POLL_S)
        finally:
            end(workers)
    return learner.report() | {
        "control_period_ms": actor.report().get("control_period_ms") if actor else None,
        "restarts": sum(worker.restarts for worker in workers),
        "wall_s": round(time.monotonic() - started_s, 1),
    }


def _has_budget(run: RunDirectory, settings: Settings) -> bool:
    return online_steps(EpisodeStore(run.episodes_dir).summaries()) < settings.budget_steps
