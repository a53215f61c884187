# A subset of the type in ros2_control for Jazzy, so it differs on the wire.
string name
string state
string type
