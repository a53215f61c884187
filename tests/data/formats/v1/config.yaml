format_version: 1
versions:
  robot-rl: '0.1.0'
  jax: '0.10.2'
  mujoco: '4.2.0'
  numpy: '2.4.6'
  torch: '2.13.0+cpu'
seed: 0
pace: fast
robot_minutes: 10.0
steps: 60
task:
  name: peg_insert
  control_hz: 10.0
  max_steps: 50
  step_m: 0.02
  step_rad: 0.1
  cameras: [wrist_front, wrist_back]
  image_size_px: 32
  reset:
    position_m: [0.5, 0.0, 0.135]
    quaternion_xyzw: [1.0, 0.0, 0.0, 0.0]
    spread_m: [0.02, 0.02, 0.02]
    retract_m: 0.05
    speed_m_s: 0.15
    speed_rad_s: 0.6
    tolerance_m: 0.003
    tolerance_rad: 0.02
    timeout_s: 8.0
    waypoints: null
    script: null
    retries: 1
  limits:
    low_m: [0.42, -0.08, 0.04]
    high_m: [0.58, 0.08, 0.17]
    rotation_rad: [0.15, 0.15, 0.35]
    leash_m: 0.035
    leash_rad: 0.2
    force_n: 75.0
  scene:
    name: peg_insert
    spread_m: 0.02
    spread_rad: 0.15
    unfamiliar: false
    slip_m: 0.0
  crops: {}
  gripper: false
  reward:
    pose: null
    conditions: null
    classifier: true
    key: false
    stages: null
  second_arm: null
  backward: null
rig:
  name: twin
  impedance:
    stiffness_n_m: 2000.0
    damping_n_s_m: 89.0
    stiffness_nm_rad: 75.0
    damping_nm_s_rad: 7.0
    error_clip_m: 0.01
    error_clip_rad: 0.1
    rate_hz: 500
    target_filter_s: 0.2
    nullspace_stiffness_nm_rad: 0.2
    torque_rate_nm_s: 1000.0
  real: false
  reset_gains: null
  bridge: null
  ros: null
  cameras: {}
  home_every_episodes: 100
  second_arm: null
operator:
  name: scripted
  scripted:
    noise: 0.12
    reaction_s: 0.2
    patience_s: 2.0
    max_takeover_s: 4.0
  person: null
record:
  hold_frames: 5
  near_misses_per_success: 0.0
  settled_m: 0.002
vision:
  weights: null
  channels: 2
  augmented_copies: 0
classifier:
  updates: 50
  confirm_frames: 2
  condition: null
agent:
  name: rlpd
  hidden_sizes: [8]
  critics: 2
  target_critics: 2
  updates_per_step: 2
  batch_size: 16
  replay_steps: 200000
  discount: 0.97
  n_step: 3
  learning_rate: 0.0005
  target_rate: 0.01
  initial_temperature: 0.01
  target_entropy: -3.0
  imitation_weight: 0.02
  guidance_weight: 0.05
  use_cameras: true
  keypoints:
    per_camera: 2
    first_updates: 20
    refit_updates: 400
    refit_every_steps: 450
    max_disagreement_m: 0.006
    focus: 3.0
    readings: 2
  method: rlpd
  pretrain_updates: 0
  gripper:
    toggle_penalty: 0.02
    toggle_imitation_weight: 0.3
    imitation_weight: 0.5
    target_entropy: -6.0
    guidance_reach_m: 0.03
    guidance_gain: 2.5
    pretrain_updates: 3000
  vision: keypoints
  use_demos: true
  warm_up_steps: 200
link:
  address: null
  timeout_s: 300.0
  keys: null
  actor_name: null
  restarts: 3
min_free_mb: 200.0
init: null
reuse: null
