# The simulator: a MuJoCo FR3 in the actor's process.
name: twin
real: false

impedance:  # SERL's gains. Its 150 Nm/rad and 0.05 act on half the angle, hence 75 and 0.1.
  rate_hz: 500
  stiffness_n_m: 2000
  damping_n_s_m: 89
  stiffness_nm_rad: 75
  damping_nm_s_rad: 7
  error_clip_m: 0.01  # Per axis; times the stiffness, it bounds the spring's force.
  error_clip_rad: 0.1
  target_filter_s: 0.2
  nullspace_stiffness_nm_rad: 0.2
  torque_rate_nm_s: 1000

home_every_episodes: 100  # A reset then returns the joints to their home posture. null: never.
