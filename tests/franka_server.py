"""A server with the routes of SERL's franka_server, over the twin. It follows that source."""

import dataclasses
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from robot_rl.core.geometry import Pose


class FrankaServer(ThreadingHTTPServer):
    """Time passes only in `advance`, and by `step_s` with each target."""

    def __init__(self, arm, gains, step_s=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.arm, self.gains, self.step_s = arm, gains, step_s
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls, self.lock, self.gripper_pos = [], threading.RLock(), 1.0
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
            "gripper_pos": self.gripper_pos,
        }

    def answer(self, route, body):
        self.calls.append((route, body))
        if route == "getstate":
            return json.dumps(self.frozen or self.state())
        if route == "pose" and not self.has_reflex:
            self.arm.command(Pose.from_array(body["arr"]))
            self.advance(self.step_s)
        elif route == "update_param":
            self.gains = dataclasses.replace(
                self.gains,
                stiffness_n_m=body["translational_stiffness"],
                damping_n_s_m=body["translational_damping"],
                stiffness_nm_rad=body["rotational_stiffness"] / 2,
                damping_nm_s_rad=body["rotational_damping"],
                error_clip_m=body["translational_clip_neg_z"],
                error_clip_rad=body["rotational_clip_x"] * 2,
            )
            self.arm.set_gains(self.gains)
        elif route in ("open_gripper", "close_gripper"):
            self.gripper_pos = 1.0 if route == "open_gripper" else 0.25
        return "Done"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.reply_with:
            self.server.reply_with(self)
            return
        with self.server.lock:
            text = self.server.answer(self.path.lstrip("/"), body)
        self.send(200, text)

    def send(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *words):
        pass
