"""The agent's settings for one run, with every choice that depends on the task made once."""

from dataclasses import dataclass
from typing import Literal

from robot_rl.agents import gripper_dqn, sac
from robot_rl.agents.plugins import NO_PLUGINS, AgentPlugins
from robot_rl.core.actions import MOTION_SIZE, ActionLayout
from robot_rl.settings.schema.agent import BasePolicySettings
from robot_rl.settings.schema.gym import GymSettings
from robot_rl.settings.schema.root import Settings

_NO_GRIPPER = ActionLayout(())
_GYM_AUGMENTED_COPIES = 2


@dataclass(frozen=True)
class AgentConfig:
    sac: sac.Hyperparameters
    action_size: int  # Of the continuous actions.
    updates_per_step: int  # The UTD ratio.
    batch_size: int
    replay_steps: int
    discount: float
    warm_up_steps: int  # The first online steps get no updates.
    n_step: int = 1
    pretrain_updates: int = 0  # On the demonstrations, before the first online step.
    algorithm: Literal["residual", "sac", "bc", "none"] = "sac"  # Of the updates at each step.
    base_policy: BasePolicySettings | None = None
    cloning_updates: int = 0  # The base policy's, on the demonstrations.
    offline_updates: int = 0  # Of the values, and again of the weighted cloning.
    max_correction: float | None = None  # To a frozen base policy, if there is one.
    use_demos: bool = True
    use_cameras: bool = True
    augmented_copies: int = 0  # Of each demonstration, for cloning.
    layout: ActionLayout = _NO_GRIPPER  # Which actions are discrete gripper commands.
    dqn: gripper_dqn.Hyperparameters | None = None
    command_penalty: float = 0.0
    keypoint_focus: float = 0.0
    keypoint_readings: int = 0
    plugins: AgentPlugins = NO_PLUGINS
    trusts_reported_success: bool = False  # A Gymnasium episode may go on after its success.

    @property
    def is_cloning(self) -> bool:
        return self.algorithm in ("bc", "none")


def for_robot(settings: Settings) -> AgentConfig:
    agent, layout = settings.agent, settings.task.layout
    has_gripper, has_base_policy = bool(layout.gripper_arms), agent.vision == "cloned"
    cloning = "none" if has_base_policy else "bc"
    algorithm = {"residual": "residual", "rlpd": "sac"}.get(agent.method, cloning)
    is_cloning = agent.is_cloning
    own = agent.gripper if has_gripper else agent
    keypoints = agent.gripper if has_gripper and not has_base_policy else agent.keypoints
    pretrain_updates = max(agent.pretrain_updates, own.pretrain_updates) if agent.use_demos else 0
    # As in WSRL, a run that starts from earlier weights first fills its replay buffer with them.
    is_warm_start = bool(settings.init) and not is_cloning
    loss_weights = (0.0, 1.0) if is_cloning else (1.0, agent.gripper.toggle_imitation_weight)
    dqn = gripper_dqn.Hyperparameters(
        agent.hidden_sizes, agent.learning_rate, agent.target_rate, *loss_weights
    )
    return _config(
        vars(agent)
        | {
            "target_entropy": own.target_entropy * len(layout.motion_columns) / MOTION_SIZE,
            "imitation_weight": own.imitation_weight,
            # Over a long task the critic is too flat to narrow the policy by itself.
            "regularise_samples": has_gripper,
            "action_size": len(layout.motion_columns),
            "n_step": 1 if is_cloning else agent.n_step,
            "warm_up_steps": agent.warm_up_steps if is_warm_start else 0,
            "pretrain_updates": 0 if is_warm_start or has_base_policy else pretrain_updates,
            "algorithm": algorithm,
            "base_policy": agent.base_policy if has_base_policy else None,
            "cloning_updates": pretrain_updates * has_base_policy,
            "offline_updates": agent.offline_updates * (agent.method == "residual"),
            "max_correction": settings.base.max_correction if settings.base.is_given else None,
            "augmented_copies": settings.vision.augmented_copies,
            "layout": layout,
            "dqn": dqn if has_gripper and not has_base_policy else None,
            "command_penalty": agent.gripper.toggle_penalty,
            "keypoint_focus": keypoints.focus,
            "keypoint_readings": keypoints.readings,
        }
    )


def for_gym(settings: GymSettings, action_size: int, has_images: bool = False) -> AgentConfig:
    agent = settings.agent
    return _config(
        vars(agent)
        | {
            "target_entropy": agent.entropy_per_action * action_size,
            "action_size": action_size,
            "warm_up_steps": agent.random_steps,
            "algorithm": agent.method,
            "pretrain_updates": 0,
            "base_policy": agent.base_policy if agent.method == "residual" else None,
            "cloning_updates": agent.pretrain_updates * (agent.method == "residual"),
            "offline_updates": agent.offline_updates * (agent.method == "residual"),
            "augmented_copies": _GYM_AUGMENTED_COPIES,
            "trusts_reported_success": True,
            "use_cameras": has_images,
        }
    )


def _config(values: dict) -> AgentConfig:
    """Takes each field from the value of its name."""
    hyper = {name: values[name] for name in sac.Hyperparameters._fields if name in values}
    rest = {name: values[name] for name in AgentConfig.__dataclass_fields__ if name in values}
    return AgentConfig(sac.Hyperparameters(**hyper), **rest, plugins=AgentPlugins.build(values))
