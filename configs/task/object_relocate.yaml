# A cube from one bin to the other, and back. Keys that are left out are as in peg_insert.
defaults: [peg_insert, _self_]

name: object_relocate
max_steps: 150
step_m: 0.03
gripper: true

backward:
  position_m: [0.59, 0.0, 0.13]  # Above the blue bin.

reward:
  conditions:
    - {field: gripper_opening, low: 0.6}

reset:
  position_m: [0.41, 0.0, 0.13]  # Above the green bin.
  spread_m: [0.02, 0.02, 0.01]
  script:  # After a success, the cube is already where the next episode needs it.
    - {do: retract}
    - {do: start, if_holding: first}
    - {do: move_by, by_m: [0, 0, -0.06], if_holding: first}
    - {do: guarded_move, by_m: [0, 0, -0.05], until_n: 3, if_holding: first}
    - {do: open}
    - {do: start}

limits:
  low_m: [0.33, -0.13, 0.038]
  high_m: [0.67, 0.13, 0.16]
  rotation_rad: [0.1, 0.1, 0.8]

scene: {name: object_relocate, spread_m: 0.018, spread_rad: 0.1}
