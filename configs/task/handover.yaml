# One arm picks up a bar and passes it to the other, which lays it in a rest. The arms face each
# other, 1.2 m apart, and each one's positions are in its own base frame.
# Keys that are left out are as in peg_insert.
defaults: [peg_insert, _self_]

name: handover
max_steps: 250
step_m: 0.03
cameras: [wrist_back, second_wrist_back]  # Each looks towards the other arm.
gripper: true

reward:
  conditions:
    - {field: gripper_opening, low: 0.6}
    - {field: gripper_opening, low: 0.6, arm: second}

reset:
  position_m: [0.5, -0.1, 0.1]
  spread_m: [0.02, 0.02, 0.01]
  script:
    # The second arm takes the bar up again, and hands it back.
    - {do: close, arm: second}
    - {do: open, if_holding: second}
    - {do: move, to_m: [0.515, 0, 0.17], if_holding: second}
    - {do: move_by, by_m: [0, 0, 0.02], arm: second, if_holding: second}
    - {do: move, to_m: [0.515, 0, 0.12], arm: second, if_holding: second}
    - {do: move, to_m: [0.515, 0, 0.12], if_holding: second}
    - {do: close, if_holding: second}
    - {do: open, arm: second}
    - {do: retract, arm: second}
    # The first puts it down.
    - {do: move, to_m: [0.5, -0.1, 0.06], if_holding: first}
    - {do: random_offset, spread_m: [0.02, 0.015, 0], spread_rad: 0.12, if_holding: first}
    - {do: guarded_move, by_m: [0, 0, -0.03], until_n: 3, if_holding: first}
    - {do: open}
    - {do: retract}

limits:  # The two boxes keep the hands 10 cm apart, and this one is short of the rest.
  low_m: [0.43, -0.17, 0.036]
  high_m: [0.55, 0.03, 0.18]
  rotation_rad: [0.1, 0.1, 0.4]

second_arm:
  gripper: true
  reset:
    position_m: [0.515, 0.0, 0.17]
    quaternion_xyzw: [1, 0, 0, 0]
    spread_m: [0.02, 0.02, 0.01]
  limits:  # It cannot reach down to the board.
    low_m: [0.46, -0.17, 0.08]
    high_m: [0.55, 0.06, 0.2]
    rotation_rad: [0.1, 0.1, 0.4]
    leash_m: 0.035
    leash_rad: 0.2
    force_n: 75

scene: {name: handover, spread_m: 0.02, spread_rad: 0.12}
