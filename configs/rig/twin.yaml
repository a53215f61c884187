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

wrench_limits:  # The most that a task.wrench may ask for. null refuses such a task.
  force_n: 20  # On each axis, as is the torque. Braking may use all of both.
  torque_nm: 8
  speed_m_s: 1.2
  speed_rad_s: 5
wrench_gains:  # Soft, so that a wrench moves the tool. The spring holds the other axes, and stops.
  stiffness_n_m: 300
  damping_n_s_m: 15
  stiffness_nm_rad: 12
  damping_nm_s_rad: 0.4
  error_clip_m: 0.1
  error_clip_rad: 0.8

home_every_episodes: 100  # A reset then returns the joints to their home posture. null: never.
