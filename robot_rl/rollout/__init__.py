"""The control loop, the robot session, teleoperation and episode labelling."""
