# A person with a LeRobot leader arm, for rig=lerobot. The console's keys do the rest.
defaults:
  - keyboard
  - _self_

name: leader
leader:
  teleop: null   # LeRobot's own config, as {type: so101_leader, port: /dev/ttyACM1, id: my_leader}.
  follows: true  # Until you take over, its motors keep it at the follower's pose.
