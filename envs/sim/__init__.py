"""The MuJoCo simulator behind `rig=twin`: arm, hand, cameras, scenes and scripted operators."""
