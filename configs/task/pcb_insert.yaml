# A header with four 1.5 mm pins into 2 mm holes. Keys that are left out are as in peg_insert.
defaults: [peg_insert, _self_]

name: pcb_insert
step_m: 0.006
step_rad: 0.06

reset:
  position_m: [0.5, 0.0, 0.09]  # The pins are 24 mm above the board.
  spread_m: [0.012, 0.012, 0.005]
  retract_m: 0.015
  tolerance_m: 0.002

limits:
  low_m: [0.455, -0.045, 0.05]
  high_m: [0.545, 0.045, 0.11]
  rotation_rad: [0.06, 0.06, 0.25]
  leash_m: 0.006  # Times the stiffness, 12 N: the most that the pins bear at rest.
  force_n: 20

scene: {name: pcb_insert, spread_m: 0.015, spread_rad: 0.12}
