# Behaviour cloning: the demonstrations alone, with the same vision and policy network as RL.
# `train` fits it without moving the arm.
defaults:
  - rlpd
  - _self_

name: bc
method: bc
pretrain_updates: 8000
