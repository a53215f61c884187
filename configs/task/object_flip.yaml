# Toss a flat tile in a pan onto its other face, and back. Keys that are left out are as in peg_insert.
defaults: [peg_insert, _self_]

name: object_flip
max_steps: 80
axes: [x, z, ry]
wrench:
  force_n: 20     # What an action of 1 exerts,
  torque_nm: 8    # along and about each of the tool's axes.
  speed_m_s: 1.2  # The wrench fades towards these speeds, and brakes beyond them.
  speed_rad_s: 5
cameras: [wrist_front]

backward:
  position_m: [0.43, 0.0, 0.3]

reset:
  position_m: [0.43, 0.0, 0.3]
  spread_m: [0.02, 0.02, 0.02]
  script: [{do: start}]  # After a success, the tile is ready to be flipped back.

limits:
  low_m: [0.25, -0.1, 0.14]
  high_m: [0.7, 0.1, 0.6]
  rotation_rad: [0.2, 1.2, 0.2]

scene: {name: object_flip, spread_m: 0.025, spread_rad: 0.75}
