# Put a block on a plate. What is left out is as in peg_insert.
task:
  name: pick_and_place
  axes: [x, y, z]
  gripper: true
  cameras: [wrist_front, side]
  image_size_px: 64
  step_m: 0.03
  max_steps: 120
  scene:
    custom: {_target_: pick_scene.PickScene}
  reset:
    position_m: [0.47, 0, 0.11]
    script: [{do: open}, {do: retract}]
  limits:
    low_m: [0.4, -0.07, 0.038]
    high_m: [0.6, 0.07, 0.14]
