from robot_rl.transport.keys import client_pair, keys_folder, server_public


def use_own_keys(socket):
    """Lets a bare ZeroMQ socket into a server that this user started with no keys given."""
    socket.curve_serverkey = server_public(keys_folder(None))
    socket.curve_publickey, socket.curve_secretkey = client_pair(keys_folder(None))
