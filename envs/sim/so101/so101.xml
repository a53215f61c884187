<!--
  An SO-101, drawn with primitives. Kinematics, limits, masses and the STS3215 servo's constants:
  TheRobotStudio/SO-ARM100 (Apache-2.0). The jaws' shapes and the cameras' places are our own.
-->
<mujoco model="so101">
  <compiler angle="radian" eulerseq="XYZ"/>
  <option integrator="implicitfast" cone="elliptic" impratio="10" timestep="0.002"/>
  <statistic extent="0.6"/>

  <visual>
    <quality shadowsize="0" offsamples="0" numslices="16" numstacks="6" numquads="1"/>
    <map znear="0.005" zfar="10"/>
    <global offwidth="512" offheight="512"/>
    <headlight ambient="0.35 0.35 0.35" diffuse="0.3 0.3 0.3" specular="0 0 0"/>
  </visual>

  <default>
    <joint axis="0 0 1" damping="0.6" frictionloss="0.052" armature="0.028"/>
    <!-- The gain is soft enough for the arm's own weight to make it sag by several millimetres. -->
    <position kp="17.8" forcerange="-3.35 3.35"/>
    <geom type="box" friction="0.6" solref="0.004 1" solimp="0.99 0.999 0.001"/>
    <!-- A free joint after each motor. -->
    <default class="backlash">
      <joint range="-0.0087 0.0087" damping="0.01" frictionloss="0" armature="0.01" solreflimit="0.005 1"/>
    </default>
    <default class="link">
      <geom type="capsule" size="0.016" group="2" conaffinity="0" rgba="0.95 0.8 0.15 1"/>
    </default>
    <default class="motor">
      <geom type="cylinder" size="0.018 0.02" group="2" contype="0" conaffinity="0" mass="0" rgba="0.12 0.12 0.13 1"/>
    </default>
    <default class="jaw">
      <geom conaffinity="0" friction="1" condim="4" rgba="0.95 0.8 0.15 1"/>
    </default>
    <default class="sun">
      <light directional="true"/>
    </default>
  </default>

  <worldbody>
    <geom pos="0.02 0 0.025" size="0.045 0.04 0.025" contype="0" conaffinity="0" rgba="0.95 0.8 0.15 1"/>
    <body name="shoulder" pos="0.0388353 0 0.0624" euler="3.141593 0 -3.141593">
      <joint name="shoulder_pan" range="-1.91986 1.91986"/>
      <joint name="shoulder_pan_backlash" class="backlash"/>
      <geom class="link" fromto="0 0 0 -0.0304 0 -0.0542" mass="0.1"/>
      <body name="upper_arm" pos="-0.0303992 -0.0182778 -0.0542" euler="-1.570796 -1.570796 0">
        <joint name="shoulder_lift" range="-1.74533 1.74533"/>
        <joint name="shoulder_lift_backlash" class="backlash"/>
        <geom class="motor" pos="0 0 0.018"/>
        <geom class="link" fromto="0 0 0.018 -0.11257 -0.028 0.018" mass="0.103"/>
        <body name="lower_arm" pos="-0.11257 -0.028 0" euler="0 0 1.570796">
          <joint name="elbow_flex" range="-1.69 1.69"/>
          <joint name="elbow_flex_backlash" class="backlash"/>
          <geom class="motor" pos="0 0 0.018"/>
          <geom class="link" fromto="0 0 0.018 -0.1349 0.0052 0.018" mass="0.104"/>
          <body name="wrist" pos="-0.1349 0.0052 0" euler="0 0 -1.570796">
            <joint name="wrist_flex" range="-1.65806 1.65806"/>
            <joint name="wrist_flex_backlash" class="backlash"/>
            <geom class="motor" pos="0 0 0.018"/>
            <geom class="link" fromto="0 0 0.018 0 -0.05 0.018" mass="0.079"/>
            <body name="hand" pos="0 -0.0611 0.0181" euler="1.570796 0.0486795 3.141593">
              <joint name="wrist_roll" range="-2.74385 2.84121"/>
              <joint name="wrist_roll_backlash" class="backlash"/>
              <geom class="jaw" pos="0.003 0 -0.018" size="0.026 0.015 0.018" mass="0.075"/>
              <geom class="jaw" pos="-0.0119 0 -0.068" size="0.004 0.009 0.035" mass="0.012"/>
              <body name="tool" pos="-0.0079 -0.000218 -0.0981274" euler="0 3.141593 0"/>
              <camera name="wrist" pos="0.008 -0.055 -0.03" xyaxes="1 0 0 0 0.82 0.57" fovy="80"/>
              <!-- As drawn, it is parallel to the fixed jaw, 25 mm away. -->
              <body name="jaw" pos="0.0202 0 -0.0234">
                <joint name="gripper" axis="0 -1 0" ref="0.32" range="-0.02 1.745"/>
                <geom class="jaw" pos="0.001 0 -0.045" size="0.004 0.009 0.035" mass="0.012"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position joint="shoulder_pan"/>
    <position joint="shoulder_lift"/>
    <position joint="elbow_flex"/>
    <position joint="wrist_flex"/>
    <position joint="wrist_roll"/>
    <!-- LeRobot halves this one's torque. -->
    <position joint="gripper" forcerange="-1.5 1.5"/>
  </actuator>
</mujoco>
