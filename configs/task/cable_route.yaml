# A limp 6 mm cable into a sprung clip. Keys that are left out are as in peg_insert.
defaults: [peg_insert, _self_]

name: cable_route

reset:
  position_m: [0.5, 0.0, 0.11]
  spread_m: [0.02, 0.02, 0.01]
  script:
    - {do: retract}  # That pulls the cable out.
    - {do: start}
    - {do: check, expect: no_success}

limits:
  low_m: [0.43, -0.08, 0.038]  # The fingertips just reach the board.
  high_m: [0.57, 0.08, 0.16]
  rotation_rad: [0.15, 0.3, 0.4]

scene: {name: cable_route, spread_m: 0.03, spread_rad: 0.25}
