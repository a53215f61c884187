# Behaviour cloning: the demonstrations alone, with the default agent's base policy.
# `train` fits it without moving the arm.
defaults:
  - residual
  - _self_

name: bc
method: bc
