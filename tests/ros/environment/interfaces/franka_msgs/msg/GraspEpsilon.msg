# All fields of the type in franka_ros2 3.4.
float64 inner 0.005
float64 outer 0.005
