import http.client
import json
import socket

import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from builders import DEADLINE_S, episode, run_command, settings, wait_for
from robot_rl.console.gate import Allowance
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import Review, load_labels
from robot_rl.data.run_directory import RunDirectory

INPUT = {"do": "input", "held": [], "pressed": [], "pad": None, "focused": True, "seen": 0}
MALFORMED = [
    "",
    "[]",
    "[" * 4000,
    b"bytes",
    '{"do": "arm"}',
    '{"do": "pause", "because": "<b>"}',
    '{"do": "set", "key": "scene.name", "value": "x"}',
    '{"do": "set", "key": "limits.force_n", "value": NaN}',
    '{"do": "set", "key": "name", "value": "\\ud800"}',
    json.dumps(INPUT | {"focused": 1}),
    json.dumps(INPUT | {"held": [{}]}),
    json.dumps(INPUT | {"pad": {"axes": [9, 0, 0, 0], "buttons": [0] * 16}}),
]


def ask(host, path, body=None, **headers):
    connection = http.client.HTTPConnection(host)
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    return response.status, response.read()


def test_a_stored_run_needs_the_token_and_takes_only_valid_reviews(serve, tmp_path):
    run, items = RunDirectory(tmp_path / "run"), [episode("pph", "success"), episode()]
    run.remember(settings())
    for item in items:
        EpisodeStore(run.episodes_dir).add(item.id, encode_episode(item))
    EpisodeStore(run.episodes_dir).paths[items[1].id].write_bytes(b"cut")
    process, host, token = serve("console", "run=run")
    (listener,) = (c for c in psutil.Process(process.popen.pid).net_connections() if not c.raddr)
    assert listener.laddr.ip == "127.0.0.1"

    review = f"api/episodes/{items[0].id}/review"
    for path in ("", "static/main.js", "api/about", "api/episodes", "api/progress"):
        wrong = f"/{path}", f"/{path}?token=", f"/{path}?token=%ff{token}", f"/{token[:-1]}/{path}"
        assert [ask(host, each)[0] for each in wrong] == [401] * 4
        assert ask(host, f"/{path}?token={token}")[0] == ask(host, f"/{token}/{path}")[0] == 200
    assert ask(host, f"/{review}", '{"dropped": true}')[0] == 401
    for origin in ("http://example.org", "http://127.0.0.1:1", "null"):
        assert ask(host, f"/?token={token}", Origin=origin)[0] == 403
        assert ask(host, f"/{token}/{review}", '{"dropped": true}', Origin=origin)[0] == 403
    assert ask(host, f"/{token}/static/../server.py")[0] == 404

    for body in (
        *("", "[]", "[" * 4000, b"\xff", '{"dropped": 1}', '{"verdict": "success"}', '{"x": 1}'),
        '{"verdict": "success", "success_frame": 4}',
        json.dumps({"note": "x" * 501}),
    ):
        assert ask(host, f"/{token}/{review}", body)[0] == 400
    assert ask(host, f"/{token}/{review}", " " * 10_000)[0] == 413
    assert ask(host, f"/{token}/api/episodes/deadbeef/review", "{}")[0] == 404
    assert not run.reviews_dir.exists()
    note = "<i>\ud800 é"
    assert (
        ask(host, f"/{token}/{review}", json.dumps({"note": note}), Origin=f"http://{host}")[0]
        == 200
    )
    assert load_labels(run).reviews == {items[0].id: Review(note=note)}
    listed = json.loads(ask(host, f"/{token}/api/episodes")[1])
    rows = [(row["outcome"], row["note"]) for row in listed["episodes"]]
    assert rows == [("assisted", note), ("damaged", "")]
    assert items[1].id in listed["damage"][0]


def test_bad_and_stuck_pages_are_refused_or_skipped_and_the_loop_goes_on(serve, tmp_path):
    process, host, token = serve("record", "run=run", "episodes=1000", "console=true")
    address, episodes = f"ws://{host}/{token}/live", tmp_path / "run" / "episodes"
    for wrong, origin in ((f"ws://{host}/live", None), (address, "http://example.org")):
        with pytest.raises(InvalidStatus, match="403"):
            connect(wrong, origin=origin, proxy=None)

    def close_code(message, repeats):
        with connect(address, proxy=None) as page, pytest.raises(ConnectionClosed) as closed:
            page.send(message)
            while True:
                page.send(message) if repeats else page.recv(timeout=DEADLINE_S)
        return closed.value.rcvd and closed.value.rcvd.code

    with connect(address, proxy=None) as stuck:  # It never says that it has seen a view.
        assert [close_code(message, False) for message in MALFORMED] == [1008] * len(MALFORMED)
        assert close_code(" " * 10_000, False) in (1009, None)
        assert close_code(json.dumps(INPUT), True) in (1008, None)
        done = len(EpisodeStore(episodes))
        wait_for(lambda: len(EpisodeStore(episodes)) > done + 1)
        stuck.send('{"do": "stop"}')
        assert process.popen.wait() == 130
        views = []
        with pytest.raises(ConnectionClosed):
            while True:
                views.append(stuck.recv())
    assert sum(isinstance(view, bytes) for view in views) == 4
    assert (
        "Paused" not in process.said and "console" not in (tmp_path / "run/config.yaml").read_text()
    )


def test_an_allowance_refills_with_time_but_not_without_limit(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: now_s)
    now_s, spent = 0, []
    allowance = Allowance(per_s=10)
    for now_s in (0, 0.5, 100):  # noqa: B007
        spent.append(sum(allowance.spend() for _ in range(100)))
    assert spent == [20, 5, 20]


def test_a_busy_port_stops_the_start(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        keys = "operator=keyboard", f"console.port={other.getsockname()[1]}"
        done = run_command("record", "run=run", *keys, cwd=tmp_path)
    assert done.returncode == 2 and "the port is busy" in done.stderr
    assert not (tmp_path / "run").exists()
