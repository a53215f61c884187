"""A camera plugin: the user's own class with a `read` method."""

import numpy as np

from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.devices.capture import Capture, Captures
from robot_rl.settings import plugins


def captures(plugin: plugins.Plugin) -> Captures:
    camera = None
    try:
        camera = plugins.build(plugin, "custom", plugins.CAMERA)
        while True:
            pixels = np.asarray(camera.read())
            if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
                raise InputError(
                    f"read() must return RGB as uint8 of (height, width, 3), not {pixels.dtype} "
                    f"of {pixels.shape}."
                )
            yield Capture(pixels, mark=None, lag_s=None)
    except RobotRlError:
        raise
    except Exception as error:  # Then it is opened anew, like any camera that fails.
        raise RobotRlError(f"{plugin[plugins.TARGET]} raised {error!r}.") from None
    finally:
        getattr(camera, "close", lambda: None)()
