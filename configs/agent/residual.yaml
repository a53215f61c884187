# The default: a base policy cloned from the demonstrations, and residual RL on top of it.
# Keys that are left out are as in rlpd.
defaults:
  - rlpd
  - _self_

name: residual
method: residual
vision: cloned
pretrain_updates: 1800  # Of the base policy, before the arm moves.
offline_updates: 0      # Of offline RL, after those. `robot-rl pretrain` sets 2000.
updates_per_step: 1
batch_size: 128
discount: 0.98
n_step: 5
learning_rate: 1.0e-3
target_rate: 0.02
imitation_weight: 0
guidance_weight: 0
residual_penalty: 0.003  # The gain in value that a residual of one noise scale must bring.

base_policy:
  keypoints: 16       # For each camera.
  refit_updates: 300  # On the demonstrations, the interventions and its own recent successes.
  refit_every_steps: 450
  goal_pull: 0.3      # Added to the operator's action on the axes where it closes in on the goal.

keypoints:  # The goal-pose regressor is an input, if it predicts held-out demonstrations.
  first_updates: 1200
  refit_updates: 200

# Parts of your own, each as {_target_: my_module.MyClass}. See docs/python.md.
encoder: null     # In place of the base policy's keypoints.
extra_loss: null  # Added to the base policy's loss.
custom: null      # A whole RL algorithm, in place of the residual.

gripper:
  pretrain_updates: 0
  imitation_weight: 0
