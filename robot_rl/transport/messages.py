"""The messages between actor and learner."""

from dataclasses import dataclass

import numpy as np

from robot_rl.core.state_dict import StateDict


@dataclass(frozen=True)
class Register:
    """An actor asks to join. It is answered by `Status`, or by `HandshakeError`."""

    specs: dict  # What both ends must have in common.
    name: str
    process: str  # Identifies the actor when it reconnects.
    demos: list  # The ids of the demonstrations on its disk.
    drives: bool = True  # Otherwise it only uploads demonstrations.


@dataclass(frozen=True)
class HandshakeError:
    reason: str


@dataclass(frozen=True)
class Ping:
    """A heartbeat. Delivery is ordered, so an upload with no ack by this one's reply was lost."""

    number: int
    has_uploaded_all: bool = False


@dataclass(frozen=True)
class Status:
    """The answer to a `Ping`. Actors also get one each second, numbered 0."""

    ping: int
    is_known: bool  # Otherwise the actor must register, and the rest is empty.
    stored_steps: int = 0
    direction: str = "forward"  # Of this actor's next episode.
    wanted: list | None = None  # Ids: demonstrations that the run lacks, and damaged episodes.
    paused: str | None = None  # Why the learner stores nothing now.
    verdicts: int = 0  # Online episodes of the run that the operator has judged.


@dataclass(frozen=True)
class ModelUpdate:
    """Sent once the learner has weights, and again when a verdict or a retraining changes it."""

    encoder: StateDict
    classifier: StateDict  # Empty if the reward needs none.
    confirmed: StateDict  # What the confirmed successes are like.
    actor_name: str
    actor_number: int
    budget_steps: int


@dataclass(frozen=True)
class Weights:
    policy: StateDict
    version: int
    learned_steps: int


@dataclass(frozen=True)
class Upload:
    """A finished episode. Its features spare the learner a second pass through the backbone."""

    episode_id: str
    episode: bytes
    features: np.ndarray | None = None
    labels: dict | None = None  # Of a demonstration.
    review: dict | None = None


@dataclass(frozen=True)
class Ack:
    """The episode is on the learner's disk."""

    episode_id: str
    stored_steps: int
    direction: str = "forward"


@dataclass(frozen=True)
class LabelUpdate:
    """The operator's label for an episode. The learner echoes it once it is on its disk."""

    episode_id: str
    changes: dict  # To the episode's `Review`.


@dataclass(frozen=True)
class Nack:
    """Rejects an `Upload` or a `LabelUpdate` for good. Sending it again would not help."""

    episode_id: str
    is_review: bool
    reason: str


Message = (
    Register
    | HandshakeError
    | Ping
    | Status
    | ModelUpdate
    | Weights
    | Upload
    | Ack
    | LabelUpdate
    | Nack
)
