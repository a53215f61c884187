# Press a button that lies somewhere within 2 cm. What is left out is as in peg_insert.
task:
  name: press_button
  image_size_px: 64
  max_steps: 60
  scene:
    custom: {_target_: button_scene.ButtonScene}
  reward:
    classifier: false
    custom: {_target_: button_parts.HeldDown, force_n: 5, lowest_m: 0.08, steps: 2}
  limits:
    low_m: [0.44, -0.06, 0.065]
    high_m: [0.58, 0.08, 0.17]

vision:
  trunk: {_target_: button_parts.ColourTrunk, cells: 16}
  channels: 6

guide:
  policy: {_target_: button_parts.Descend}
  first_steps: 5
  fade_minutes: 0.5
