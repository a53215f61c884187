<!--
  A Franka FR3 and Franka Hand, drawn with primitives.
  Kinematics, limits, inertias and friction: franka_description 1.0.1 (Apache-2.0).
  Armature and damping: MuJoCo Menagerie's franka_fr3 (Apache-2.0).
  Do not round the inertias: links 5 and 7 barely pass MuJoCo's triangle inequality.
-->
<mujoco model="fr3">
  <compiler angle="radian"/>
  <option integrator="implicitfast" cone="elliptic"/>
  <statistic extent="1"/>

  <!-- Shadows, multisampling and fine facets would cost far more than the physics on a CPU. -->
  <visual>
    <quality shadowsize="0" offsamples="0" numslices="16" numstacks="6" numquads="1"/>
    <map znear="0.005" zfar="10"/>
    <global offwidth="512" offheight="512"/>
    <headlight ambient="0.35 0.35 0.35" diffuse="0.3 0.3 0.3" specular="0 0 0"/>
  </visual>

  <default>
    <!-- The friction that is left once the real arm has compensated most of it. -->
    <joint axis="0 0 1" damping="0.21" frictionloss="0.2"/>
    <!-- Stiff contacts: a soft one would let a part sink through a millimetre of clearance. -->
    <geom type="box" friction="0.4" solref="0.004 1" solimp="0.99 0.999 0.001"/>
    <!-- Group 2 is behind the wrist cameras, which skip it. It does not collide. -->
    <default class="link">
      <geom type="capsule" group="2" contype="0" conaffinity="0" rgba="0.95 0.95 0.95 1"/>
      <default class="joint_cap">
        <geom type="cylinder" rgba="0.25 0.25 0.27 1"/>
      </default>
      <default class="camera">
        <geom type="box" size="0.025 0.021 0.012" rgba="0.55 0.57 0.6 1"/>
      </default>
    </default>
    <!-- In XML because the Python name of this setting differs between MuJoCo's releases. -->
    <default class="sun">
      <light directional="true"/>
    </default>
    <default class="hand">
      <geom conaffinity="0" rgba="0.9 0.9 0.9 1"/>
      <default class="finger">
        <geom rgba="0.2 0.2 0.22 1"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="link0">
      <inertial mass="2.3966" pos="-0.0172 0.0004 0.0745"
        fullinertia="0.009 0.0115 0.0085 0 0.002 0"/>
      <geom class="link" type="cylinder" fromto="0 0 0 0 0 0.14" size="0.075"/>
      <body name="link1" pos="0 0 0.333" quat="1 0 0 0" gravcomp="1">
        <inertial mass="2.927465345" pos="4.128e-07 -0.0181251324 -0.038603597"
          fullinertia="0.02392731649 0.02248216133 0.006350098259 1.331790346e-05 -0.0001140477492 -0.001995032063"/>
        <joint name="joint1" range="-2.7437 2.7437" armature="0.195"/>
        <geom class="link" fromto="0 0 -0.19 0 0 0" size="0.055"/>
        <body name="link2" pos="0 0 0" quat="1 -1 0 0" gravcomp="1">
          <inertial mass="2.935537034" pos="0.0031828864 -0.0743221644 0.0088146084"
            fullinertia="0.04193894626 0.02514514885 0.06170214473 0.0002025733152 0.004077784227 -0.004225215801"/>
          <joint name="joint2" range="-1.7837 1.7837" armature="0.195"/>
          <geom class="joint_cap" fromto="0 0 -0.07 0 0 0.07" size="0.06"/>
          <geom class="link" fromto="0 0 0 0 -0.2 0" size="0.055"/>
          <body name="link3" pos="0 -0.316 0" quat="1 1 0 0" gravcomp="1">
            <inertial mass="2.24490137" pos="0.0407015686 -0.0048200565 -0.0289730823"
              fullinertia="0.02410142547 0.01974053267 0.01904449448 0.002404694559 -0.00285626927 -0.002104212684"/>
            <joint name="joint3" range="-2.9007 2.9007" armature="0.195"/>
            <geom class="link" fromto="0 0 -0.12 0.0825 0 0" size="0.05"/>
            <body name="link4" pos="0.0825 0 0" quat="1 1 0 0" gravcomp="1">
              <inertial mass="2.615595579" pos="-0.0459100965 0.063049296 -0.0085187868"
                fullinertia="0.03452998322 0.02888162193 0.04125471171 0.01322552266 0.01015142998 -0.0009762833871"/>
              <joint name="joint4" range="-3.0421 -0.1518" armature="0.195"/>
              <geom class="joint_cap" fromto="0 0 -0.065 0 0 0.065" size="0.055"/>
              <geom class="link" fromto="0 0 0 -0.0825 0.12 0" size="0.05"/>
              <body name="link5" pos="-0.0825 0.384 0" quat="1 -1 0 0" gravcomp="1">
                <inertial mass="2.327120759" pos="-0.0016039605 0.0292536262 -0.097296599"
                  fullinertia="0.05161027846 0.04787729713 0.01642362558 -0.005715173388 -0.003567316763 0.01067398511"/>
                <joint name="joint5" range="-2.8065 2.8065" armature="0.074"/>
                <geom class="link" fromto="0 0 -0.26 0 0 0" size="0.045"/>
                <body name="link6" pos="0 0 0" quat="1 1 0 0" gravcomp="1">
                  <inertial mass="1.817037652" pos="0.0597131221 -0.0410294666 -0.0101692726"
                    fullinertia="0.005412333594 0.01405832955 0.01608081792 0.00619345636 0.001421928931 -0.001314075374"/>
                  <joint name="joint6" range="0.5445 4.5169" armature="0.074"/>
                  <geom class="joint_cap" fromto="0 0 -0.055 0 0 0.055" size="0.048"/>
                  <geom class="link" fromto="0 0 0 0.088 0 0" size="0.04"/>
                  <body name="link7" pos="0.088 0 0" quat="1 1 0 0" gravcomp="1">
                    <inertial mass="0.6271432862" pos="0.0045225817 0.0086261921 -0.0161633251"
                      fullinertia="0.0002109238915 0.00017718568 5.9931906e-05 -2.433299114e-05 4.564480394e-05 8.744070223e-05"/>
                    <joint name="joint7" range="-3.0159 3.0159" armature="0.074"/>
                    <geom class="link" type="cylinder" fromto="0 0 -0.03 0 0 0.107" size="0.042"/>
                    <site name="flange" pos="0 0 0.107" group="4"/>
                    <body name="hand" pos="0 0 0.107" euler="0 0 -0.7853981633974483" gravcomp="1">
                      <inertial mass="0.6544" pos="-3.76e-05 0.0119128 0.020726"
                        fullinertia="0.00186 0.0003 0.00174 0 0 -2e-05"/>
                      <geom name="palm" class="hand" pos="0 0 0.03" size="0.025 0.1 0.03"/>
                      <body name="tool" pos="0 0 0.1034"/>
                      <!-- Each is tilted 25 degrees from the tool's axis, across the tip of what is held. -->
                      <camera name="wrist_front" pos="0.06 0 0.065" xyaxes="0 1 0 0.906 0 0.423" fovy="58"/>
                      <camera name="wrist_back" pos="-0.06 0 0.065" xyaxes="0 -1 0 -0.906 0 0.423" fovy="58"/>
                      <geom class="camera" pos="0.05 0 0.04"/>
                      <geom class="camera" pos="-0.05 0 0.04"/>
                      <!-- A scene either fixes the fingers on a part or lets them slide. -->
                      <body name="left_finger" pos="0 0 0.0584" gravcomp="1">
                        <inertial mass="0.0291" pos="0 0.015285 0.0219675"
                          fullinertia="8.49e-06 8.53e-06 1.77e-06 0 0 -1.06e-06"/>
                        <geom class="finger" pos="0 0.015 0.02" size="0.01 0.01 0.02"/>
                        <geom class="finger" pos="0 0.00758 0.04525" size="0.00875 0.0076 0.00925"/>
                      </body>
                      <body name="right_finger" pos="0 0 0.0584" quat="0 0 0 1" gravcomp="1">
                        <inertial mass="0.0291" pos="0 0.015285 0.0219675"
                          fullinertia="8.49e-06 8.53e-06 1.77e-06 0 0 -1.06e-06"/>
                        <geom class="finger" pos="0 0.015 0.02" size="0.01 0.01 0.02"/>
                        <geom class="finger" pos="0 0.00758 0.04525" size="0.00875 0.0076 0.00925"/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="joint1" joint="joint1" ctrlrange="-87 87"/>
    <motor name="joint2" joint="joint2" ctrlrange="-87 87"/>
    <motor name="joint3" joint="joint3" ctrlrange="-87 87"/>
    <motor name="joint4" joint="joint4" ctrlrange="-87 87"/>
    <motor name="joint5" joint="joint5" ctrlrange="-12 12"/>
    <motor name="joint6" joint="joint6" ctrlrange="-12 12"/>
    <motor name="joint7" joint="joint7" ctrlrange="-12 12"/>
  </actuator>
</mujoco>
