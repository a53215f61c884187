# REDQ's ensemble size and UTD ratio, with no imitation or guidance.
# It is too slow for real time on a CPU.
defaults:
  - rlpd
  - _self_

name: redq
critics: 10
target_critics: 2
updates_per_step: 20
imitation_weight: 0
guidance_weight: 0

gripper:
  toggle_imitation_weight: 0
  imitation_weight: 0
