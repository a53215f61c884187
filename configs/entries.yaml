# Defaults for the entries that you add to a list or a section, which no other file here holds.

camera:  # Each of rig.cameras. See docs/hardware.md.
  width_px: 640  # The capture mode, which the device must support.
  height_px: 480
  fps: 30
  stale_s: 0.25      # An older frame is a fault.
  may_repeat: false  # true never takes identical frames for a frozen camera.

condition:  # Each of task.reward.conditions, and classifier.condition.
  arm: first

pose:  # task.reward.pose, and a stage's.
  within_rad: 0.1  # Used only with quaternion_xyzw.
  arm: first

stage:  # Each of task.reward.stages.
  pay: 0.25  # The stage reward.

second_arm:  # task.second_arm.
  gripper: false
