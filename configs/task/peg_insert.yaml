# A 20 mm square peg into a 21 mm socket. Positions are of the tool (the TCP), in the base frame.
name: peg_insert
control_hz: 10
max_steps: 100
step_m: 0.02   # What an action of 1 adds to the measured pose,
step_rad: 0.1  # along and about each of the tool's axes.
axes: [x, y, z, rx, ry, rz]  # Those that an action has. The others hold their reset pose.
wrench: null   # Makes an action a force and torque in place of a step. See object_flip.
cameras: [wrist_front, wrist_back]
image_size_px: 128
crops: {}  # By camera: left, top, width, height, as fractions. The default is the central square.
gripper: false    # true adds open, stay and close to the action.
second_arm: null  # See handover.
backward: null    # See object_relocate.

reward:  # A success needs all that is given here.
  classifier: true
  key: false        # true needs the operator's success key.
  pose: null        # Such as {position_m: [0.5, 0, 0.055], within_m: [0.02, 0.02, 0.003]}.
  conditions: null  # Such as [{field: force_n, axis: z, low: 5}].
  stages: null      # Earlier poses or conditions, each with a stage reward. See usb_pick_insert.
  custom: null      # Your own check, as {_target_: my_module.MyReward}.

reset:
  position_m: [0.5, 0.0, 0.135]  # The peg's tip is 5 cm above the socket.
  quaternion_xyzw: [1, 0, 0, 0]
  spread_m: [0.02, 0.02, 0.02]
  retract_m: 0.05  # Back along that pose's z axis, before any sideways move.
  waypoints: null  # Then through these, each [x, y, z, qx, qy, qz, qw].
  script: null     # Steps that replace the retract. See usb_pick_insert.
  retries: 1       # After this many retries, a failed reset asks for help.
  speed_m_s: 0.15
  speed_rad_s: 0.6
  tolerance_m: 0.003
  tolerance_rad: 0.02
  timeout_s: 8     # For each move.

limits:
  low_m: [0.42, -0.08, 0.04]
  high_m: [0.58, 0.08, 0.17]
  rotation_rad: [0.15, 0.15, 0.35]  # About the reset pose's axes.
  leash_m: 0.035  # The furthest that a target may be from the measured pose.
  leash_rad: 0.2
  # Beyond this the arm holds and the episode ends as a fault. An ordinary touchdown, at 7 cm/s
  # on this rigid socket, can read about 65 N for an instant.
  force_n: 75

scene:  # The simulator's scene, and how far its socket moves each episode.
  name: peg_insert
  spread_m: 0.02
  spread_rad: 0.15
  custom: null  # Your own in its place, as {_target_: my_module.MyScene}.
  # For `eval`, which may change these keys.
  unfamiliar: false  # In the cluttered scene: other shapes, and dimmer or brighter light.
  slip_m: 0          # How far the socket jumps as the peg comes down.
