# Position servos behind any LeRobot robot. Not yet tried on a physical one. See docs/lerobot.md.
defaults:
  - custom
  - _self_

name: lerobot

lerobot:
  robot: null  # LeRobot's own config, as {type: so101_follower, port: /dev/ttyACM0, id: my_arm}.
  urdf: null   # A file, or so101 for the packaged one. Its zeros must be those of the readings.
  tool_frame: gripper_frame_link
  units: null    # Of the joints' readings: degrees or radians. LeRobot does not say.
  joints: {}     # From LeRobot's names to the URDF's, where they differ.
  gripper: null  # Such as {joint: gripper, open_position: 45, closed_position: 0}.
  table_m: 0.0   # Its height in the base's frame. No goal takes the tool or a joint below it.
  joint_speed_rad_s: 1.5     # Bounds the step of each joint's goal.
  following_error_rad: 0.15  # A joint this far from its recent goals stops the arm.

cameras: {}  # The robot's own need no entry. See docs/hardware.md.

limits:  # The keys of force have no effect, since there is no sensor.
  low_m: [-1, -1, 0.005]
  high_m: [1, 1, 1]
  leash_m: 0.05
  leash_rad: 0.3
  speed_m_s: 0.2
