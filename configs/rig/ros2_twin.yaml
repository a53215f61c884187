# The simulator posing as an FR3 on ROS 2. It needs `robot-rl twin` and `robot-rl bridge`.
defaults:
  - fr3
  - _self_

name: ros2_twin
real: false
home_every_episodes: 200
second_arm: {address: "tcp://127.0.0.1:5563", namespace: second}
wrench_limits: {force_n: 20, torque_nm: 8, speed_m_s: 1.2, speed_rad_s: 5}

impedance:
  rate_hz: 500

cameras:
  wrist_front: {driver: ros, source: wrist_front/color/image_raw, exposure_us: null}
  wrist_back: {driver: ros, source: wrist_back/color/image_raw, exposure_us: null}
  second_wrist_back: {driver: ros, source: second_wrist_back/color/image_raw}

# The simulator has the robot's names, so it keeps a port and a ROS domain of its own.
bridge:
  address: tcp://127.0.0.1:5561

ros:
  network:
    domain_id: 87
    localhost_only: true
  franka:
    auto_recover: true
