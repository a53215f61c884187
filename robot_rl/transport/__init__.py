"""The links from the actor to the learner and to the arm, and the way onto ROS 2."""
