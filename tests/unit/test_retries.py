"""Which failures are worth another try."""

import asyncio

from teardown.cluster import retries
from teardown.cluster.errors import ApiError, Unreachable


def test_a_refusal_after_a_break_is_doubted_only_until_something_is_permitted(monkeypatch):
    now, policy, refusal = [0.0], retries.Retries(), ApiError("server", 403, b"")
    monkeypatch.setattr(retries.time, "monotonic", lambda: now[0])

    policy.note_break()
    now[0] += 2
    assert policy.patience(refusal)
    policy.note_success()
    now[0] += 2
    assert not policy.patience(refusal)


def test_a_long_outage_does_not_use_up_the_patience_for_a_server_that_is_warming_up():
    policy = retries.Retries()
    policy.contacted, policy.error_patience = True, 0.3
    answers = [Unreachable("down")] * 6 + [ApiError("server", 503, b"")]

    async def attempt():
        if answers:
            raise answers.pop(0)
        return "answered"

    assert asyncio.run(policy.call(attempt)) == "answered"
