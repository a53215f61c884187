# Behaviour cloning: the demonstrations alone, with the default agent's base policy.
# `train` fits it without moving the arm.
defaults:
  - residual
  - _self_

name: bc
method: bc
base_policy:
  goal_pull: 0  # It imitates the operator's actions as they were.
