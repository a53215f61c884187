"""What a command needs, which decides the checks that are made before it starts."""

from enum import Flag, auto


class Need(Flag):
    NOTHING = 0
    RIG = auto()  # It moves an arm, so the task must fit the rig and have a workspace.
    SIMULATOR = auto()  # The arm must not be real.
    DEVICES = auto()  # It may load the plugins for the arm, the cameras and the reward.
    DEMONSTRATIONS = auto()  # An operator drives whole episodes.
    INTERVENTIONS = auto()  # It trains online, where an operator or a guide may intervene.
    TRIALS = auto()  # It runs the policy without training it.
    REWARD = auto()  # The reward must be able to tell success from failure.
    BACKBONE = auto()  # It loads the vision backbone and the agent's plugins.
    POLICY_EXPORT = auto()  # It names plugins in a policy, which loads them later.
    EARLIER_RUNS = auto()  # The runs that `init=` and `reuse=` name must fit.
    WANDB = auto()  # It logs to Weights & Biases, if that is asked for.


OPERATOR = Need.DEMONSTRATIONS | Need.INTERVENTIONS
_ROBOT = Need.RIG | Need.DEVICES | Need.REWARD
RECORD = _ROBOT | Need.DEMONSTRATIONS | Need.EARLIER_RUNS
CLASSIFIER = Need.REWARD | Need.BACKBONE | Need.EARLIER_RUNS
LEARNER = CLASSIFIER | Need.WANDB
ACTOR = _ROBOT | Need.INTERVENTIONS | Need.BACKBONE
TRAIN = LEARNER | ACTOR
EVAL = _ROBOT | Need.TRIALS | Need.BACKBONE
