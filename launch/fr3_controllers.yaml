# For fr3.launch.py. Not yet tried on a physical robot.
# Names and gains repeat configs/rig/fr3.yaml. The bridge sets the rig's gains over these, so tune
# them there. Write a double with its point: ROS refuses 2000 where it expects 2000.0.
/**:  # Any namespace.
  controller_manager:
    ros__parameters:
      update_rate: 1000
      thread_priority: 98
      overruns:  # The robot's packets pace the loop, so the manager must not skip cycles.
        manage: false
        print_warnings: false

      joint_state_broadcaster:
        type: joint_state_broadcaster/JointStateBroadcaster
      franka_robot_state_broadcaster:
        type: franka_robot_state_broadcaster/FrankaRobotStateBroadcaster
      pose_broadcaster:
        type: crisp_controllers/PoseBroadcaster
      cartesian_impedance_controller:
        type: crisp_controllers/CartesianController

  franka_robot_state_broadcaster:
    ros__parameters:
      convenience_publish_rate: 250  # An integer. Python cannot keep up with the default of 1000.

  pose_broadcaster:
    ros__parameters:
      joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
      base_frame: base  # Only a label: poses are always in the URDF's root.
      end_effector_frame: fr3_hand_tcp  # The controller's, below.
      publish_frequency: 250.0

  cartesian_impedance_controller:
    ros__parameters:
      joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
      base_frame: base
      # It must be the point that Desk calls the end effector. The controller does not check
      # that the URDF has this name.
      end_effector_frame: fr3_hand_tcp

      task:
        k_pos_x: 2000.0
        k_pos_y: 2000.0
        k_pos_z: 2000.0
        d_pos_x: 89.0
        d_pos_y: 89.0
        d_pos_z: 89.0
        k_rot_x: 75.0
        k_rot_y: 75.0
        k_rot_z: 75.0
        d_rot_x: 7.0
        d_rot_y: 7.0
        d_rot_z: 7.0
        error_clip: {x: 0.01, y: 0.01, z: 0.01, rx: 0.1, ry: 0.1, rz: 0.1}

      variable_max_stiffness:  # Releases after 2.1.0 clamp the stiffness to these.
        translational: 2000.0
        rotational: 75.0

      nullspace:
        stiffness: 0.2
        damping: 0.2
        projector_type: kinematic
        weights:  # Each scales stiffness and damping alike. The other joints have 1.
          fr3_joint1: {value: 100.0}  # Keeps the elbow from swinging round.

      filter:
        target_pose: 0.9950124791926823  # The old target's weight: 0.2 s at 1000 Hz.
        output_torque: 0.5  # The new torque's weight. It halves each step of the rate limit,
      max_delta_tau: 2.0    # so this gives 1000 Nm/s.

      limit_error: true
      limit_torques: true
      stop_commands: false
      use_coriolis_compensation: true
      use_friction: false
      use_gravity_compensation: false  # The robot compensates gravity by itself.
      use_local_jacobian: false
      use_operational_space: false
