import asyncio

from robot_rl.controllers.bridge.long_command import LongCommand


def test_a_command_that_is_cancelled_twice_cleans_up_before_the_next_starts():
    events = []

    async def work():
        events.append("started")
        try:
            await asyncio.Event().wait()
        finally:
            await turns(10)
            events.append("cleaned up")

    async def drive():
        long = LongCommand()
        for _ in range(2):
            long.start("working", work)
            await turns(20)
            long.cancel()
            await turns(2)
            long.abort("it was stopped.")
        await turns(20)
        assert long.doing is None

    asyncio.run(drive())
    assert events == ["started", "cleaned up"] * 2


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)
