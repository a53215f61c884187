# A person at the console page's keyboard.
name: keyboard
person:
  speed: 0.4        # Full deflection, as a fraction of task.step_m,
  turn: 0.4         # and of task.step_rad.
  fine: 0.25        # Multiplies both while Shift is down.
  dead_zone: 0.0    # The fraction of each axis's travel that is ignored.
  heading_rad: 0.0  # "Forward" is the base's x axis, turned by this about z.
  hand_back_s: 0.5  # After you let go, the arm rests this long before the policy drives again.
  expiry_s: 0.3     # An older sample counts as zero.
  lost_s: 1.0       # A page that is silent for this long pauses the arm.
  second_base_rad: 3.1416  # How a second arm's base is turned from the first's, about z.
