# A simulated SO-101, driven as a LeRobot plugin through the code of rig=lerobot.
defaults:
  - lerobot
  - _self_

name: so101_twin
real: false

lerobot:
  robot: {type: so101_twin}
  urdf: so101
  units: degrees
  gripper: {joint: gripper, open_position: 45, closed_position: 0}

limits:
  low_m: [0.08, -0.2, 0.005]
  high_m: [0.35, 0.2, 0.25]
