"""What actor and learner say to each other."""

from dataclasses import dataclass

import numpy as np

from robot_rl.core.state_dict import StateDict


@dataclass(frozen=True)
class Register:
    """An actor asks to join. It is answered by `Status`, or by `HandshakeError`."""

    specs: dict  # What both ends must have in common.
    name: str
    process: str  # The same when it reconnects.
    demos: list  # The ids of those on its disk.
    drives: bool = True  # Otherwise it only hands demonstrations in.


@dataclass(frozen=True)
class HandshakeError:
    reason: str


@dataclass(frozen=True)
class Ping:
    """Messages keep their order. So what is unanswered when its `Status` comes was lost."""

    number: int
    has_uploaded_all: bool = False


@dataclass(frozen=True)
class Status:
    """The answer to a `Ping`. Actors also get one each second, numbered 0."""

    ping: int
    is_known: bool  # Otherwise the actor must say hello, and the rest is empty.
    stored_steps: int = 0
    direction: str = "forward"  # Of this actor's next episode.
    wanted: list | None = None  # Ids: demonstrations that the run lacks, and damaged episodes.
    paused: str | None = None  # Why it stores nothing now.


@dataclass(frozen=True)
class ModelUpdate:
    """Sent once the learner has weights, and again when the classifier has been retrained."""

    encoder: StateDict
    classifier: StateDict  # Empty if the reward needs none.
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
    """A finished episode. Its features spare the learner a second pass through the trunk."""

    episode_id: str
    episode: bytes
    features: np.ndarray | None = None
    labels: dict | None = None  # These two come with a demonstration.
    review: dict | None = None


@dataclass(frozen=True)
class Ack:
    """The episode is on the learner's disk."""

    episode_id: str
    stored_steps: int
    direction: str = "forward"


@dataclass(frozen=True)
class LabelUpdate:
    """The operator's word on an episode. The learner sends it back once it is on its disk."""

    episode_id: str
    changes: dict  # To the episode's `Review`.


@dataclass(frozen=True)
class Nack:
    """Of an `Upload` or an `LabelUpdate` that it would be no use to send again."""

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
