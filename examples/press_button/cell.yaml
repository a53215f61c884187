rig:
  name: custom
  arm: {_target_: cell_parts.MyArm, start_m: [0.5, 0, 0.15]}
  limits: {low_m: [0.3, -0.2, 0.03], high_m: [0.65, 0.2, 0.5]}  # Measure your own workcell.
  cameras:
    wrist_front: {driver: custom, custom: {_target_: cell_parts.MyCamera, serial: 0017}}
    wrist_back: {driver: custom, custom: {_target_: cell_parts.MyCamera, serial: 0042}}
