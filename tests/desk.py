"""A robot session, real but for the browser and the rig, on a scripted clock."""

import numpy as np

from builders import FakeArm, settings
from robot_rl.console.control import ControlOwner
from robot_rl.console.site import new_site
from robot_rl.core.geometry import Pose
from robot_rl.core.protocols import Frame
from robot_rl.devices.bindings import AXES
from robot_rl.devices.page_link import PageLink
from robot_rl.envs.rig import Rig
from robot_rl.rollout.controls import Controls
from robot_rl.rollout.labelling import EpisodeLabeller
from robot_rl.rollout.listener import SessionListener
from robot_rl.rollout.live_view import LiveView
from robot_rl.rollout.session import RobotSession
from robot_rl.rollout.teleop import input_axes

PROPOSAL = np.full(6, 0.01, np.float32)
_PATIENT = "operator.person.expiry_s=30", "operator.person.lost_s=60"


class Desk(SessionListener):
    """Also the clock, the cameras, the policy, the reward and the stop request.

    `script` holds what happens just before each of the next control cycles.
    """

    version = 0

    def __init__(self, *keys, operator="keyboard", mouse=None):
        patient = () if operator == "none" else _PATIENT
        self.settings = settings(f"operator={operator}", "task.image_size_px=32", *patient, *keys)
        task, link = self.settings.task, PageLink()
        self.seat = ControlOwner(new_site("train", None, self.settings), link)
        person = self.settings.operator.person
        self.controls = Controls(person, link, mouse, person and input_axes(person, task))
        self.arms = [FakeArm(arm.reset.start, has_gripper=arm.gripper) for arm in task.arms]
        self.arm = self.arms[0]
        self.arm.pose = Pose.from_array([0.5, 0, 0.12, 1, 0, 0, 0])
        view, labeller = LiveView(link, self.settings), EpisodeLabeller(0.002)
        self.session = RobotSession(self.settings, self.controls, view, self, labeller, self)
        cameras = dict.fromkeys(task.cameras, self)
        self.session.take_rig(Rig(task, self.arms, cameras, self))
        self.reviews = []
        self.env = self.session.env(self)
        self.script, self.is_success, self.cycles = [], False, 0

    def save_label(self, *review):
        self.reviews.append(review)

    def keys(self, *held, pressed=(), focused=True, page="page", pad=None):
        given = {"held": held, "pressed": pressed, "focused": focused, "pad": pad}
        self.seat.hear(page, {"do": "input", **given})

    def tap(self, *codes):
        for code in codes:
            self.keys(code, pressed=[code])
            self.keys()

    def start(self):
        self.tap(*(axis.keys[0] for axis in AXES), "Enter")
        self.session.reset(self.env)
        return self

    def episode(self, *script, judge="classifier"):
        """It is aborted when the script runs out."""
        self.script = list(script)
        session = self.session
        return session.run(
            self.env, "online", judge, self, session.person, lambda _: not self.script
        )

    def wait_for_cycle(self):
        self.cycles += 1
        assert self.cycles < 2000, "the loop waits for something that the script never does"
        if self.script and (happening := self.script.pop(0)):
            happening()

    def wait_for_sensors(self):
        for arm in self.arms:
            arm.wait_for_sensors()

    def read(self):
        return Frame(np.zeros((32, 32, 3), np.uint8), 0.0)

    def act(self, observation):
        layout = self.env.layout
        return layout.joined([layout.chosen(PROPOSAL)] * len(self.arms))

    def succeeded(self, observation):
        return self.is_success

    def shows_success(self, observation):
        return self.is_success

    def requested(self):
        return False

    def begin_episode(self):
        self.is_success = False

    def recover(self):
        pass
