"""The robot as ROS 2 shows it: its topics, services, controller and gripper."""
