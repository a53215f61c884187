from importlib.resources import files
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation


def test_the_simulated_so101_has_the_kinematics_and_limits_of_its_urdf():
    xml = (files("robot_rl.envs.sim.so101") / "so101.xml").read_text("utf-8")
    urdf = (files("robot_rl.controllers.lerobot") / "so101.urdf").read_text("utf-8")
    model, parent = mujoco.MjModel.from_xml_string(xml), 0
    for joint in ElementTree.fromstring(urdf).iter("joint"):
        body = model.body("tool")
        if joint.get("type") != "fixed":
            own, limit = model.joint(joint.get("name")), joint.find("limit")
            assert own.range.tolist() == [float(limit.get(end)) for end in ("lower", "upper")]
            assert own.axis.tolist() == numbers(joint.find("axis"), "xyz") and not own.pos.any()
            body = model.body(own.bodyid[0])
        origin, turn = joint.find("origin"), Rotation.from_quat(np.roll(body.quat, -1))
        assert body.parentid[0] == parent and body.pos == pytest.approx(numbers(origin, "xyz"))
        assert turn.approx_equal(Rotation.from_euler("xyz", numbers(origin, "rpy")))
        parent = body.id
    assert parent == model.body("tool").id


def numbers(element, key):
    return [float(word) for word in element.get(key).split()]
