# All fields of the type in franka_ros2 3.4.
uint8 IDLE=0
uint8 EXECUTING=1
uint8 TARGET_REACHED=2
uint8 ABORTED=3
uint8 status
