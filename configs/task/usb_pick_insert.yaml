# Grasp a loose USB stick, and plug it in. Keys that are left out are as in peg_insert.
defaults: [peg_insert, _self_]

name: usb_pick_insert
max_steps: 150
gripper: true

reward:
  conditions:
    - {field: gripper_opening, low: 0.15, high: 0.3}  # The stick is 18 mm wide.
  stages:
    - pay: 0.25  # The stage reward for lifting it.
      conditions:
        - {field: gripper_opening, low: 0.15, high: 0.3}
        - {field: gripper_moving, high: 0}
        - {field: tool_position_m, axis: z, low: 0.048}

reset:
  position_m: [0.45, -0.03, 0.1]
  spread_m: [0.02, 0.02, 0.01]
  script:
    - {do: move_by, by_m: [-0.025, 0, 0], if_holding: first}  # Unplugs it.
    - {do: move, to_m: [0.45, -0.03, 0.056], if_holding: first}
    - {do: random_offset, spread_m: [0.02, 0.02, 0], spread_rad: 0.2, if_holding: first}
    - {do: guarded_move, by_m: [0, 0, -0.025], until_n: 3, if_holding: first}
    - {do: open}
    - {do: retract}
    - {do: start}
    - {do: check, expect: no_success}

limits:
  low_m: [0.39, -0.09, 0.036]  # The fingertips can just press on the board.
  high_m: [0.57, 0.08, 0.15]
  rotation_rad: [0.1, 0.1, 0.5]

scene: {name: usb_pick_insert, spread_m: 0.02, spread_rad: 0.2}
