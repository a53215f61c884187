# A person with a SpaceMouse on the actor's machine. The keys are explained in keyboard.yaml.
defaults:
  - keyboard
  - _self_

name: spacemouse
person:
  speed: 1.0
  turn: 1.0
  dead_zone: 0.08
  device: null  # Such as /dev/hidraw3: which one drives this arm. null takes the only one.
