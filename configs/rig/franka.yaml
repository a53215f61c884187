# An FR3 or Panda through libfranka, with no ROS. Not yet tried on a physical robot.
defaults:
  - custom  # For its limits, and through it the simulator's gains.
  - _self_

name: franka

impedance:
  rate_hz: 1000  # libfranka's.

franka:
  host: null       # The robot's address, such as 172.16.0.2.
  realtime: true   # false does without a real-time kernel. A late packet then stops the arm.
  watchdog_s: 0.2  # With no new target for this long, the arm holds.
  timeout_s: 5     # For each answer of the driver's process.
  recoveries_per_minute: 0  # So many reflexes are cleared without you. 0 always asks.
  hand: {force_n: 30, speed_m_s: 0.1}  # null if there is no Franka Hand.
  payload:  # What the hand carries beyond the end effector in Desk, such as cameras.
    mass_kg: 0.0
    centre_m: [0, 0, 0.05]  # In the flange's frame.
    inertia_kg_m2: [1.0e-4, 1.0e-4, 1.0e-4]
  collision:  # Beyond these the robot stops with a reflex.
    force_n: 100
    torque_nm: 30
    joints_nm: [80, 80, 80, 80, 11, 11, 11]
  home_rad: [0, 0.1513, 0, -2.398, 0, 2.5494, 0.7854]  # The tool at x = 0.5, z = 0.15 m.

reset_gains:  # Stiffer, so that a reset arrives in spite of friction. The clips are the task's.
  stiffness_n_m: 3000
  damping_n_s_m: 110
  stiffness_nm_rad: 100
  damping_nm_s_rad: 7
  error_clip_m: 0.01
  error_clip_rad: 0.1

cameras:  # By the names in task.cameras. Other keys: ../entries.yaml.
  wrist_front: {driver: realsense, source: null, exposure_us: 10000}
  wrist_back: {driver: realsense, source: null, exposure_us: 10000}
