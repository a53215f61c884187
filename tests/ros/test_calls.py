import asyncio

import rclpy
from std_srvs.srv import Trigger

from builders import settings
from robot_rl.controllers.bridge.ros.calls import Calls
from robot_rl.transport.ros import ros_node


def test_a_query_that_was_lost_is_asked_again(cell):
    with ros_node(settings(*cell.keys).rig.ros.network, "asker") as node:
        server = rclpy.create_node("server", context=node.context)
        service, heard = server.create_service(Trigger, "state", lambda *_: None), []

        async def answer_the_second():
            while len(heard) < 2:
                await asyncio.sleep(0.01)
                _, header = service.handle.service_take_request(Trigger.Request)
                heard.extend([header] if header else [])
            service.send_response(Trigger.Response(message="second"), heard[1])

        async def ask():
            query = Calls(node, timeout_s=10).query("std_srvs/srv/Trigger", "state")
            return (await asyncio.gather(query, answer_the_second()))[0]

        assert asyncio.run(ask()).message == "second"
