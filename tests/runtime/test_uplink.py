from builders import free_address, settings
from robot_rl.core.bundle import Bundle
from robot_rl.runtime.uplink import Uplink
from robot_rl.transport.link import ActorEnd, LearnerEnd
from robot_rl.transport.messages import Amendment, Hello, Weights, Welcome


def test_a_review_outlives_an_actor_that_had_no_learner(tmp_path):
    address, nothing, heard = free_address(), Bundle({}, {}), []
    with ActorEnd(address) as link:
        uplink = Uplink(link, settings(), tmp_path, lambda: False)
        uplink.amend("feedbeef", {"verdict": "failure"})
        uplink.amend("feedbeef", {"dropped": True})

    def be_the_learner():
        match learner.receive(0.01):
            case (actor, Hello()):
                learner.send(actor, Welcome(nothing, nothing, 0, 0, 10))
                learner.send(actor, Weights(nothing, 0, 0))
            case (actor, Amendment() as amendment):
                heard.append(amendment)
                learner.send(actor, amendment)
        return False

    with LearnerEnd(address) as learner, ActorEnd(address) as link:
        assert Uplink(link, settings(), tmp_path, be_the_learner).join()
    assert heard[0] == Amendment("feedbeef", {"verdict": "failure", "dropped": True})
    assert not list(tmp_path.iterdir())
