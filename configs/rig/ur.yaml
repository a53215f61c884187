# A Universal Robots arm under FZI's cartesian_compliance_controller. Not yet tried on a physical
# robot. The keys are explained in fr3.yaml.
name: ur
real: true

# Only the stiffnesses reach this controller. Its pd_gains (launch/ur_controllers.yaml) must give
# at least this damping, from which the bridge works out the leash for its speed limits.
impedance:
  rate_hz: 500
  stiffness_n_m: 500
  damping_n_s_m: 100
  stiffness_nm_rad: 20
  damping_nm_s_rad: 4
  error_clip_m: 0.035  # The controller clips nothing, so the leash does.
  error_clip_rad: 0.2
  target_filter_s: 0.01
  nullspace_stiffness_nm_rad: 0
  torque_rate_nm_s: 1000

reset_gains:
  stiffness_n_m: 1000
  damping_n_s_m: 100
  stiffness_nm_rad: 40
  damping_nm_s_rad: 4
  error_clip_m: 0.035
  error_clip_rad: 0.2

cameras:
  wrist_front: {driver: realsense, source: null, exposure_us: 10000}
  wrist_back: {driver: realsense, source: null, exposure_us: 10000}

bridge:
  address: tcp://127.0.0.1:5560
  keys: null
  wait_s: 30
  watchdog_s: 0.2
  stale_s: 0.1
  pause_s: 5
  call_timeout_s: 5
  limits:
    low_m: [0.25, -0.3, 0.03]
    high_m: [0.7, 0.3, 0.6]
    leash_m: 0.035
    leash_rad: 0.2
    force_n: 75
    resting_force_n: 8
    speed_m_s: 0.25
    speed_rad_s: 1.2

ros:
  network:
    domain_id: null
    localhost_only: false
    namespace: null
  base_frame: base  # The controller's robot_base_link. It drops a target in any other frame.

  state:
    pose_topic: tcp_pose_broadcaster/pose
    wrench_topic: force_torque_sensor_broadcaster/wrench
    wrench_axes: tool
    wrench_is: felt
    min_rate_hz: 100

  controller:
    name: cartesian_compliance_controller
    manager: controller_manager
    target_topic: cartesian_compliance_controller/target_frame
    pose_topic: cartesian_compliance_controller/current_pose
    pose_broadcaster: null
    tool_parameter: end_effector_link
    gains:
      stiffness_n_m: [stiffness.trans_x, stiffness.trans_y, stiffness.trans_z]
      stiffness_nm_rad: [stiffness.rot_x, stiffness.rot_y, stiffness.rot_z]
    fixed:
      solver.publish_state_feedback: true

  franka: null  # So no homing and no recovery. Set the payload on the teach pendant.

  gripper:  # A Robotiq 2F-85.
    driver: gripper_command
    name: robotiq_gripper_controller/gripper_cmd
    open_position: 0.0  # In the driver's own unit: here the knuckle's angle in radians.
    closed_position: 0.79
    force_n: 30
    speed_m_s: 0.1  # Neither of its actions is sent a speed.
    timeout_s: 3
    state_topic: joint_states
    joints: [robotiq_85_left_knuckle_joint]
