"""A server with the routes and behaviour of HIL-SERL's franka_server, over the simulator."""

import dataclasses
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np

from robot_rl.core.geometry import Pose

# From serl_franka_controllers' compliance_param.cfg, by how a parameter's name begins.
MAXIMA = {
    "translational_stiffness": 6000,
    "translational_damping": 400,
    "rotational_stiffness": 300,
    "rotational_damping": 30,
    "nullspace_stiffness": 100,
    "translational_clip": 0.1,
    "rotational_clip": 0.1,
    "translational_Ki": 100,
    "rotational_Ki": 100,
}


class Robotiq:
    """A 2F-85. Its position register counts from 3, wide open, to 230, closed on nothing."""

    def __init__(self, register=175, part_register=230):
        self.register, self.part_register = register, part_register

    @property
    def position(self):
        return 1 - self.register / 255

    def open(self):
        self.register = min(175, self.part_register)

    def close(self):
        self.register = self.part_register


class FrankaHand:
    """The server takes it to start open, and drops a command that is the same as the last."""

    def __init__(self, width_m=0.08, part_m=0.0, was_told_to_close=False):
        self.width_m, self.part_m, self.was_told_to_close = width_m, part_m, was_told_to_close

    @property
    def position(self):
        return self.width_m / 0.08

    def open(self):
        if self.was_told_to_close:
            self.width_m, self.was_told_to_close = 0.08, False

    def close(self):
        if not self.was_told_to_close:
            self.width_m, self.was_told_to_close = self.part_m, True


class FrankaServer(HTTPServer):
    """Time passes only in `advance`, and by `step_s` with each target.

    A `gripper` of None is the server's --gripper_type=None.
    """

    def __init__(self, arm, gains, step_s=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.arm, self.gains, self.step_s = arm, gains, step_s
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls, self.lock, self.gripper = [], threading.RLock(), Robotiq()
        self.has_reflex, self.frozen, self.reply_with = False, None, None
        self.noise = np.random.default_rng(0)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def advance(self, duration_s):
        with self.lock:
            self.arm.advance(duration_s)

    def state(self):
        state = self.arm.read()
        return {
            "pose": state.pose.as_array().tolist(),
            "vel": state.pose.rotation.apply([*vars(state.twist).values()]).ravel().tolist(),
            "force": self.noise.normal(state.wrench.force_n, 0.01).tolist(),
            "torque": state.wrench.torque_nm.tolist(),
            "q": self.arm.joints_rad.tolist(),
            "dq": self.arm.joints_rad_s.tolist(),
        }

    def answer(self, route, body):
        """The status and the text."""
        self.calls.append((route, body))
        if self.gripper is None and (route == "getstate" or "gripper" in route):
            return 500, "Internal Server Error"  # These use a variable that was never set.
        if route == "getstate":
            state = self.frozen or self.state()
            return 200, json.dumps(state | {"gripper_pos": self.gripper.position})
        if route in ("getpos", "getvel", "getforce", "gettorque"):
            name = "pose" if route == "getpos" else route.removeprefix("get")
            return 200, json.dumps({name: (self.frozen or self.state())[name]})
        if route == "pose":
            if not self.has_reflex:
                self.arm.command(Pose.from_array(body["arr"]))
                self.advance(self.step_s)
        elif route == "update_param":
            body = {name: _clamped(name, value) for name, value in body.items()}
            self.gains = dataclasses.replace(
                self.gains,
                stiffness_n_m=body["translational_stiffness"],
                damping_n_s_m=body["translational_damping"],
                stiffness_nm_rad=body["rotational_stiffness"] / 2,
                damping_nm_s_rad=body["rotational_damping"],
                error_clip_m=body["translational_clip_neg_z"],
                error_clip_rad=body["rotational_clip_x"] * 2,
                nullspace_stiffness_nm_rad=body.get("nullspace_stiffness", 0.2),
            )
            self.arm.set_gains(self.gains)
        elif route in ("open_gripper", "close_gripper"):
            getattr(self.gripper, route.removesuffix("_gripper"))()
        else:
            return 404, "Not Found"
        return 200, "Done"


def _clamped(name, value):
    """In silence, as dynamic_reconfigure does."""
    (maximum,) = (maximum for start, maximum in MAXIMA.items() if name.startswith(start))
    return min(value, maximum)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.reply_with:
            self.server.reply_with(self)
            return
        with self.server.lock:
            status, text = self.server.answer(self.path.lstrip("/"), body)
        self.send(status, text)

    def send(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *words):
        pass
