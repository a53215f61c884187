# REDQ's settings (Chen et al., 2021). A step costs 100 times the critic updates of SAC's.
defaults:
  - sac
  - _self_

name: redq
critics: 10
updates_per_step: 20
actor_follows: mean
random_steps: 5000
learning_rate: 3.0e-4
target_rate: 0.005
