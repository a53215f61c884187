# A person with a gamepad, read by the console page. The keys are explained in keyboard.yaml.
defaults:
  - keyboard
  - _self_

name: gamepad
person:
  speed: 0.7
  turn: 0.7
  dead_zone: 0.15
