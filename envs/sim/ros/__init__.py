"""The simulated arm behind the ROS 2 names of franka_ros2, ros2_control and crisp_controllers.

The names are written out here and not taken from the rig config, so that a wrong config fails
against the simulator as it would against the robot.
"""
