# The robot's default agent: see ../../agent/residual.yaml. It needs imported demonstrations.
defaults:
  - sac
  - _self_

name: residual
method: residual
pretrain_updates: 1800
hidden_sizes: [128, 128]
batch_size: 128
replay_steps: 200000
discount: 0.98
n_step: 5
target_rate: 0.02
random_steps: 0
