from robot_rl.transport.keys import client_keys
from robot_rl.transport.user_keys import keys_folder


def use_own_keys(socket):
    """Lets a bare ZeroMQ socket into a server that this user started with no keys given."""
    keys = client_keys(keys_folder(None))
    socket.curve_serverkey, socket.curve_publickey, socket.curve_secretkey = keys
