from robot_rl.transport.keys import client_pair, server_public
from robot_rl.transport.user_keys import keys_folder


def use_own_keys(socket):
    """Lets a bare ZeroMQ socket into a server that this user started with no keys given."""
    socket.curve_serverkey = server_public(keys_folder(None))
    socket.curve_publickey, socket.curve_secretkey = client_pair(keys_folder(None))
