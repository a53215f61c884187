# HIL-SERL's recipe (Luo et al., 2024). Every update runs the backbone on pixels, so it needs a GPU.
defaults:
  - rlpd
  - _self_

name: hil_serl
vision: pooling
hidden_sizes: [256, 256]
n_step: 1
learning_rate: 3.0e-4
target_rate: 0.005
target_entropy: -3
imitation_weight: 0
guidance_weight: 0

gripper:
  toggle_imitation_weight: 0
  imitation_weight: 0
  target_entropy: -3
  pretrain_updates: 0
