"""The names of LeRobot's columns, and of those that we add so that an export loses less."""

STATE, ACTION, CAMERAS = "observation.state", "action", "observation.images."
REWARD, DONE, SUCCESS, TRUNCATED = "next.reward", "next.done", "next.success", "next.truncated"
BY_OPERATOR = "complementary_info.is_intervention"
SHOWS_SUCCESS = "complementary_info.shows_success"
TOOL_POSES = "complementary_info.tool_poses"
IS_BACKWARD = "complementary_info.is_backward"
