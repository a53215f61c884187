# Push a puck onto a mark 4.5 to 6 cm away. Keys that are left out are as in peg_insert.
defaults: [peg_insert, _self_]

name: push_puck
max_steps: 120

reset:
  position_m: [0.5, 0.0, 0.12]
  spread_m: [0.02, 0.02, 0.01]

limits:
  low_m: [0.39, -0.11, 0.062]
  high_m: [0.61, 0.11, 0.15]

scene: {name: push_puck, spread_m: 0.02}
