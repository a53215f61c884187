"""ROS services and actions to await, each with a deadline."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from rclpy.action import ActionClient, get_action_names_and_types
from rclpy.executors import SingleThreadedExecutor

from robot_rl.core.errors import RobotRlError
from robot_rl.core.log import log
from robot_rl.transport.ros import interface

POLL_S = 0.004
_SUCCEEDED = 4  # Of action_msgs/GoalStatus.
_CANCEL_S = 1.0
_ASKS = 8  # How often a query is sent before its deadline.
_NOT_CANCELLED = "The goal of {} could not be cancelled, and may still be under way."


class Calls:
    def __init__(self, node: Any, timeout_s: float) -> None:
        self._node, self.timeout_s = node, timeout_s
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._clients: dict[str, Any] = {}

    async def service(self, type_name: str, name: str, /, **fields: Any) -> Any:
        kind = interface(type_name)
        if name not in self._clients:
            self._clients[name] = self._node.create_client(kind, name)
        client = self._clients[name]
        await self._until(client.service_is_ready, self.timeout_s, name, "was not found")
        response = client.call_async(kind.Request(**fields))
        try:
            await self._until(response.done, self.timeout_s, name, "did not answer")
        finally:
            client.remove_pending_request(response)
        return response.result()

    async def query(self, type_name: str, name: str, /, **fields: Any) -> Any:
        """Calls a read-only service, and repeats a slow call: a busy machine can lose one."""
        asked: list[asyncio.Future[Any]] = []
        done: set[asyncio.Future[Any]] = set()
        try:
            while not done:  # The first call's deadline ends this.
                asked.append(asyncio.ensure_future(self.service(type_name, name, **fields)))
                done, _ = await asyncio.wait(
                    asked, timeout=self.timeout_s / _ASKS, return_when=asyncio.FIRST_COMPLETED
                )
            return done.pop().result()
        finally:
            for call in asked:
                call.cancel()

    async def action(
        self, type_name: str, name: str, timeout_s: float, **fields: Any
    ) -> tuple[bool, Any]:
        """Runs an action, and returns its success and result. An abandoned goal is cancelled."""
        kind = interface(type_name)
        if name not in self._clients:
            self._clients[name] = ActionClient(self._node, kind, name)
        client = self._clients[name]
        await self._until(client.server_is_ready, self.timeout_s, name, "was not found")
        goal = client.send_goal_async(kind.Goal(**fields))
        try:
            await self._until(goal.done, self.timeout_s, name, "did not answer")
            if not goal.result().accepted:
                raise RobotRlError(f"{name} rejected its goal.")
            outcome = goal.result().get_result_async()
            await self._until(outcome.done, timeout_s, name, "did not finish")
        except asyncio.CancelledError:
            if not await self._cancel(goal, name):
                log(_NOT_CANCELLED.format(name))
            raise
        except RobotRlError as error:
            if await self._cancel(goal, name):
                raise
            raise RobotRlError(f"{error} {_NOT_CANCELLED.format(name)}") from None
        return outcome.result().status == _SUCCEEDED, outcome.result().result

    async def action_type(self, name: str) -> str:
        """Returns the type of the action that has this name."""
        resolved = self._node.resolve_service_name(name)

        def types() -> list[str]:
            return dict(get_action_names_and_types(self._node)).get(resolved, [])

        await self._until(lambda: bool(types()), self.timeout_s, name, "was not found")
        return types()[0]

    async def _cancel(self, goal: Any, name: str) -> bool:
        """Cancels a goal, and returns whether it has really ended."""
        try:
            await self._until(goal.done, _CANCEL_S, name, "did not answer")
            if goal.result().accepted:
                goal.result().cancel_goal_async()
                ended = goal.result().get_result_async()
                await self._until(ended.done, _CANCEL_S, name, "did not end")
        except RobotRlError:
            return False
        return True

    async def _until(self, done: Callable[[], bool], timeout_s: float, name: str, how: str) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not done():
            if time.monotonic() > deadline_s:
                raise RobotRlError(
                    f"{self._node.resolve_service_name(name)} {how} within {timeout_s:g} s. "
                    "Look at the terminal of the robot's launch file, and restart it if need be."
                )
            await asyncio.sleep(POLL_S)
            self._executor.spin_once(timeout_sec=0)
