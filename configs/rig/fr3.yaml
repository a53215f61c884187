# A Franka FR3 on franka_ros2 Jazzy, under crisp_controllers. Not yet tried on a physical robot.
defaults:
  - twin  # For its gains.
  - _self_

name: fr3
real: true  # It must be armed, and it refuses demo, scripted operators and fault tests.

impedance:
  rate_hz: 1000  # The controller manager's update_rate.

home_every_episodes: null  # Such as 200, once ros.franka.homing fits your cell.
wrench_limits: null        # See twin.yaml, and docs/safety.md.
second_arm: null           # Such as {address: "tcp://127.0.0.1:5562", namespace: second}.

reset_gains:  # Stiffer, so that a reset arrives in spite of friction.
  stiffness_n_m: 3000
  damping_n_s_m: 110
  stiffness_nm_rad: 100  # The most that crisp gives.
  damping_nm_s_rad: 7
  error_clip_m: 0.01
  error_clip_rad: 0.075

cameras:  # By the names in task.cameras. Other keys: ../entries.yaml.
  wrist_front: {driver: realsense, source: null, exposure_us: 10000}
  wrist_back: {driver: realsense, source: null, exposure_us: 10000}

bridge:
  address: tcp://127.0.0.1:5560
  keys: null         # A folder from `robot-rl keys`. Any address beyond loopback needs it.
  wait_s: 30         # How long an actor waits for a bridge to answer.
  watchdog_s: 0.2    # With no new target for this long, a moving arm holds.
  stale_s: 0.1       # Older state is a fault.
  pause_s: 5         # A real arm that has stood this long must be armed again.
  call_timeout_s: 5  # For each ROS service.
  limits:  # The workcell's. A task's own limits must lie within them.
    low_m: [0.25, -0.3, 0.03]
    high_m: [0.7, 0.3, 0.6]
    leash_m: 0.035
    leash_rad: 0.2
    force_n: 75
    resting_force_n: 8  # A larger force on a free tool means that the payload is wrong.
    speed_m_s: 0.25     # The leash is shortened to keep to these; twice as fast is a fault.
    speed_rad_s: 1.2

ros:  # Names are relative to the namespace.
  network:
    domain_id: null  # null takes ROS_DOMAIN_ID.
    localhost_only: false
    namespace: null
  base_frame: base

  state:
    pose_topic: franka_robot_state_broadcaster/current_pose
    wrench_topic: franka_robot_state_broadcaster/external_wrench_in_stiffness_frame
    wrench_axes: tool
    wrench_is: exerted  # By the robot. A force sensor reports what is felt.
    min_rate_hz: 100    # doctor fails below it.

  controller:
    name: cartesian_impedance_controller
    manager: controller_manager
    target_topic: target_pose
    wrench_topic: target_wrench
    pose_topic: current_pose  # Where the controller takes the tool to be,
    pose_broadcaster: pose_broadcaster  # who publishes that,
    tool_parameter: end_effector_frame  # and the parameter in which the two must agree.
    gains:  # The parameters that each gain sets.
      stiffness_n_m: [task.k_pos_x, task.k_pos_y, task.k_pos_z]
      damping_n_s_m: [task.d_pos_x, task.d_pos_y, task.d_pos_z]
      stiffness_nm_rad: [task.k_rot_x, task.k_rot_y, task.k_rot_z]
      damping_nm_s_rad: [task.d_rot_x, task.d_rot_y, task.d_rot_z]
      error_clip_m: [task.error_clip.x, task.error_clip.y, task.error_clip.z]
      error_clip_rad: [task.error_clip.rx, task.error_clip.ry, task.error_clip.rz]
      nullspace_stiffness_nm_rad: [nullspace.stiffness]
      old_target_weight: [filter.target_pose]  # From target_filter_s.
      torque_step_nm: [max_delta_tau]          # From torque_rate_nm_s, allowing for its filter.
    fixed:  # Set and read back with the gains, as are crisp's caps on stiffness.
      limit_error: true
      limit_torques: true
      stop_commands: false
      use_coriolis_compensation: true
      use_gravity_compensation: false  # The robot compensates gravity by itself.
      use_local_jacobian: false
      use_operational_space: false
      nullspace.damping: 0.2  # The controller uses its default of -1 as negative damping.

  franka:
    hardware: FrankaHardwareInterface
    broadcasters: [joint_state_broadcaster, franka_robot_state_broadcaster, pose_broadcaster]
    robot_state_topic: franka_robot_state_broadcaster/robot_state
    joints_topic: franka_robot_state_broadcaster/measured_joint_states
    joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
    action_server: action_server
    service_server: service_server
    auto_recover: false       # true clears a reflex without the operator,
    recoveries_per_minute: 3  # but tries no more often than this.
    payload:  # What the hand carries beyond the end effector in Desk, such as cameras.
      mass_kg: 0.0
      centre_m: [0, 0, 0.05]  # In the flange's frame.
      inertia_kg_m2: [1.0e-4, 1.0e-4, 1.0e-4]
    collision:  # Beyond these the robot stops with a reflex.
      force_n: 100
      torque_nm: 30
      joints_nm: [80, 80, 80, 80, 11, 11, 11]
    homing:
      joints_rad: [0, 0.1513, 0, -2.398, 0, 2.5494, 0.7854]  # The tool at x = 0.5, z = 0.15 m.
      speed_rad_s: 0.2  # Of the fastest joint, at most.
      retract_m: 0.06  # First, back along the tool's axis.
      clear_low_m: [0.25, -0.3, 0.1]  # The tool and the flange must stay in this box, which you
      clear_high_m: [0.7, 0.3, 0.75]  # keep free with room for the hand and what it holds.
      posture_topic: target_joint  # The controller's target for the elbow.

  gripper:
    driver: franka_hand
    name: franka_gripper
    open_position: 0.08  # The gap in metres.
    closed_position: 0.0
    force_n: 30
    speed_m_s: 0.1
    timeout_s: 3
    state_topic: franka_gripper/joint_states
    joints: [fr3_finger_joint1, fr3_finger_joint2]  # Their positions add up to the gap.
