"""`robot-rl bridge`: serves the `Arm` protocol to an actor, and drives a controller over ROS 2.

It has one thread. `server` answers the actor and lets `guard` check the arm, 250 times a second.
Longer work, such as `engagement` and `homing`, runs as an asyncio task between those checks.

It must run on Python 3.10, which is that of ROS 2 Humble.
"""
