format_version: 1
versions:
  robot-rl: '0.1.0'
  jax: '0.10.2'
  mujoco: '4.2.0'
  numpy: '2.4.6'
  torch: '2.13.0+cpu'
seed: 0
steps: 20
task:
  name: gym
  id: Pendulum-v1
  kwargs: {}
  max_steps: 10
  image_size_px: 96
agent:
  name: sac
  hidden_sizes: [8]
  critics: 2
  target_critics: 2
  updates_per_step: 1
  batch_size: 8
  replay_steps: 1000000
  discount: 0.99
  learning_rate: 0.0003
  target_rate: 0.005
  initial_temperature: 1.0
  entropy_backup: true
  actor_follows: least
  imitation_weight: 0.0
  entropy_per_action: -1.0
  random_steps: 10
vision:
  weights: null
  channels: 16
  trunk: null
min_free_mb: 200.0
imported:
  cameras: {}
  fields: {}
  action_columns: null
  action_scale: null
  action_offset: null
wandb:
  project: null
  entity: null
  mode: null
code: null
