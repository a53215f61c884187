rig:
  name: custom
  arm: {_target_: cell_parts.MyArm, start_m: [0.5, 0, 0.15]}
  cameras:
    wrist_front: {driver: custom, custom: {_target_: cell_parts.MyCamera, serial: 0017}}
    wrist_back: {driver: custom, custom: {_target_: cell_parts.MyCamera, serial: 0042}}
