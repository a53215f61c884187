"""`learner`: owns the run directory, stores what actors send, and publishes weights."""

import threading
import time
from typing import Any

from robot_rl.core.stopping import StopRequest, exit_at_once
from robot_rl.data.disk import Disk
from robot_rl.data.recovery import recover_run
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.learner.ingest import EpisodeIngest
from robot_rl.learner.lag import Lag
from robot_rl.learner.loop import LearnerLoop
from robot_rl.learner.server import LearnerServer
from robot_rl.settings.schema.root import Settings
from robot_rl.transport.link import LearnerEnd
from robot_rl.vision.pretrained import load_backbone

_GRACE_S = 1.5  # For the training thread to reach a good place to stop.


def learn(run: RunDirectory, settings: Settings) -> dict[str, Any]:
    """This thread serves the actors and handles signals, while another trains."""
    if not settings.link.address:  # With one, an actor may bring the demonstrations.
        run.require_classifier(settings)
    disk = Disk(run.path, settings.min_free_mb)
    disk.wait_for_space()
    with run.writing(), LearnerEnd(run.link_address(settings), settings.link.keys) as link:
        recover_run(run)
        ingest = EpisodeIngest(run, settings)
        server = LearnerServer(link, settings, ingest, disk, _backbone_sha256(run, settings))
        loop = LearnerLoop(run, settings, ingest, server, disk)
        thread = threading.Thread(target=loop.run, daemon=True)
        lag = Lag(settings.task.control_hz)
        with StopRequest() as stop:
            thread.start()
            try:
                while thread.is_alive() and not stop.requested():
                    server.serve_once()
                    if loop.is_awaiting_demos:
                        lag.note_idle()
                    elif loop.learned_steps is None:
                        lag.note_starting()
                    else:
                        lag.note_learning(ingest.stored_steps, loop.learned_steps)
            finally:
                loop.stop.set()
            deadline_s = time.monotonic() + _GRACE_S
            while thread.is_alive() and time.monotonic() < deadline_s:
                server.serve_once()
            if thread.is_alive():
                loop.save_as_last_settled()
                exit_at_once()
            if loop.error:
                raise loop.error
        return loop.summary()


def _backbone_sha256(run: RunDirectory, settings: Settings) -> str:
    if run.encoder_file.exists():
        return load_state_dict(run.encoder_file).metadata["trunk_sha256"]
    return load_backbone(settings.vision).sha256()
