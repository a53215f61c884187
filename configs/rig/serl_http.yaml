# A Franka behind SERL's or HIL-SERL's franka_server. Not yet tried on a physical robot.
defaults:
  - custom  # For its limits, and through it the simulator's gains, which are SERL's.
  - _self_

name: serl_http

server:
  url: http://127.0.0.1:5000
  timeout_s: 1   # For each call.
  stuck_s: 1     # An arm that ignores its targets for this long is a fault.
  # What the server reports as gripper_pos. 1 and 0 stand for HIL-SERL's, with either gripper: a
  # Robotiq, which it opens only to 0.31, is known by its readings. For the first SERL's, give 0.08
  # and 0 for a Franka Hand, or 0 and 255 for a Robotiq. Activate a Robotiq first, as SERL says.
  open_position: 1
  closed_position: 0
  gripper_travel_s: 0.8  # The server does not say when the fingers have arrived.

reset_gains:  # Stiffer, so that a reset arrives in spite of friction.
  stiffness_n_m: 3000
  damping_n_s_m: 110
  stiffness_nm_rad: 125
  damping_nm_s_rad: 7
  error_clip_m: 0.01
  error_clip_rad: 0.06

cameras:  # By the names in task.cameras. Other keys: ../entries.yaml.
  wrist_front: {driver: realsense, source: null, exposure_us: 10000}
  wrist_back: {driver: realsense, source: null, exposure_us: 10000}
