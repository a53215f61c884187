<!-- A sprung button on a box. The box is a mocap body, so that each episode can move it. -->
<mujoco>
  <worldbody>
    <body name="box" mocap="true" pos="0.5 0 0">
      <geom type="box" size="0.014 0.014 0.01" pos="0 0 0.01" rgba="0.25 0.25 0.3 1"/>
      <body name="button" pos="0 0 0.035">
        <joint name="travel" type="slide" axis="0 0 -1" range="0 0.006" stiffness="800" damping="10"/>
        <geom type="cylinder" size="0.008 0.005" mass="0.05" rgba="0.9 0.1 0.1 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
