# An SO-101 lifts a 25 mm cube, with rig=so101_twin. Keys that are left out are as in peg_insert.
defaults: [peg_insert, _self_]

name: cube_lift
step_m: 0.01  # A servo makes the whole step in one period.
axes: [x, y, z]
cameras: [wrist, front]
gripper: true

reward:
  conditions:
    - {field: tool_position_m, axis: z, low: 0.048}
    - {field: gripper_opening, low: 0.15, high: 0.8}

reset:
  position_m: [0.2, 0.0, 0.06]
  quaternion_xyzw: [0, 1, 0, 0]  # Straight down, with the fixed jaw towards the base.
  spread_m: [0.02, 0.02, 0.005]
  retract_m: 0.03
  speed_m_s: 0.1
  tolerance_m: 0.005  # The joints have backlash.
  tolerance_rad: 0.1
  script: [{do: open}, {do: retract}]

limits:
  low_m: [0.12, -0.08, 0.008]
  high_m: [0.27, 0.08, 0.08]
  rotation_rad: [0.3, 0.3, 0.5]
  leash_m: 0.05
  leash_rad: 0.3

scene: {name: cube_lift, spread_m: 0.04, spread_rad: 0.3}
