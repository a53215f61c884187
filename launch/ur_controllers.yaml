# FZI's compliance controller for rig=ur. Not yet tried on a physical robot. docs/hardware.md shows
# how to load it, with its ft_sensor_wrench remapped to the force sensor's topic.
# Write a double with its point: ROS refuses 500 where it expects 500.0.
/**:  # Any namespace.
  cartesian_compliance_controller:
    ros__parameters:
      type: cartesian_compliance_controller/CartesianComplianceController
      joints:
        - shoulder_pan_joint
        - shoulder_lift_joint
        - elbow_joint
        - wrist_1_joint
        - wrist_2_joint
        - wrist_3_joint
      # On position commands the same gains are up to ten times as fast, by the servo's lag.
      command_interfaces: [velocity]
      robot_base_link: base
      # All three must be the pendant's TCP. With a tool, add a link for it to the URDF.
      end_effector_link: tool0
      compliance_ref_link: tool0
      ft_sensor_ref_link: tool0

      stiffness:  # The bridge sets the rig's over these.
        trans_x: 500.0
        trans_y: 500.0
        trans_z: 500.0
        rot_x: 20.0
        rot_y: 20.0
        rot_z: 20.0

      ik_solver: forward_dynamics
      solver:
        error_scale: 1.0
        iterations: 1
        publish_state_feedback: true

      # Speed is 0.18 p times the force, so these give the rig's damping: 100 Ns/m and 4 Nms/rad.
      # If the tool bounces on a hard surface, lower p.
      pd_gains:
        trans_x: {p: 0.055, d: 0.005}
        trans_y: {p: 0.055, d: 0.005}
        trans_z: {p: 0.055, d: 0.005}
        rot_x: {p: 1.38, d: 0.0}
        rot_y: {p: 1.38, d: 0.0}
        rot_z: {p: 1.38, d: 0.0}
