# All fields of the type in control_msgs for Jazzy.
float64 position
float64 max_effort
