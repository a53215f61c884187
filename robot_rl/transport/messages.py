"""What actor and learner say to each other."""

from dataclasses import dataclass

import numpy as np

from robot_rl.core.bundle import Bundle


@dataclass(frozen=True)
class Hello:
    """An actor asks to join. It is answered by `Welcome` and `Weights`, or by `Refusal`."""

    task: dict


@dataclass(frozen=True)
class Welcome:
    """Sent again when the classifier has been retrained."""

    encoder: Bundle
    classifier: Bundle  # Empty if the reward needs none.
    actor_number: int
    stored_steps: int
    budget_steps: int
    direction: str = "forward"  # Of the episode that follows those stored.


@dataclass(frozen=True)
class Refusal:
    reason: str


@dataclass(frozen=True)
class Upload:
    """A finished episode. Its features spare the learner a second pass through the trunk."""

    episode: bytes
    features: np.ndarray | None


@dataclass(frozen=True)
class Ack:
    """The episode is on the learner's disk."""

    episode_id: str
    stored_steps: int
    direction: str = "forward"


@dataclass(frozen=True)
class Amendment:
    """The operator's word on an episode. The learner sends it back once it is on its disk."""

    episode_id: str
    changes: dict  # To the episode's `Review`.


@dataclass(frozen=True)
class Weights:
    policy: Bundle
    version: int
    learned_steps: int


@dataclass(frozen=True)
class Finished:
    """The budget is spent and the learner is leaving."""


Message = Hello | Welcome | Refusal | Upload | Ack | Amendment | Weights | Finished
