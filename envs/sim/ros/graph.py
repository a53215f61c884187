"""The simulator's nodes, and the threads that serve them."""

import threading
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import MultiThreadedExecutor

from robot_rl.envs.sim.ros.robot import SimRobot
from robot_rl.transport.ros import interface

_THREADS = 8  # A callback that hangs keeps one.


class Graph:
    def __init__(self, first_node: Any, robot: SimRobot, namespace: str | None) -> None:
        self._namespace = namespace
        self._context, self._robot = first_node.context, robot
        self._executor = MultiThreadedExecutor(_THREADS, context=first_node.context)
        self._group = ReentrantCallbackGroup()
        self._thread = threading.Thread(target=self._spin, daemon=True)

    def node(self, name: str, *, parameters: bool = False) -> Any:
        node = rclpy.create_node(
            name,
            context=self._context,
            namespace=self._namespace,
            enable_rosout=False,
            start_parameter_services=parameters,
        )
        self._executor.add_node(node)
        return node

    def service(self, node: Any, type_name: str, name: str, serve: Callable[..., None]) -> None:
        """Offers a service. `serve(request, response)` runs with the robot locked."""

        def answer(request: Any, response: Any) -> Any:
            self._robot.hang_if_told()
            with self._robot.lock:
                serve(request, response)
            return response

        node.create_service(interface(type_name), f"~/{name}", answer, callback_group=self._group)

    def action(self, node: Any, type_name: str, name: str, serve: Callable[..., bool]) -> None:
        """Offers an action. `serve(handle, result)` may block, and returns whether it succeeded."""
        kind = interface(type_name)

        def execute(handle: Any) -> Any:
            result = kind.Result()
            if serve(handle, result):
                handle.succeed()
            elif handle.is_cancel_requested:
                handle.canceled()
            else:
                handle.abort()
            return result

        ActionServer(
            node,
            kind,
            f"~/{name}",
            execute,
            goal_callback=lambda _: GoalResponse.ACCEPT,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=self._group,
        )

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._robot.is_closing = True
        self._thread.join()
        self._executor.shutdown()

    def _spin(self) -> None:
        while not self._robot.is_closing:
            self._executor.spin_once(timeout_sec=0.2)
