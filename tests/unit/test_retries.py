"""Which failures are worth another try."""

from teardown.cluster import retries
from teardown.cluster.errors import ApiError


def test_a_refusal_after_a_break_is_doubted_only_until_something_is_permitted(monkeypatch):
    now, policy, refusal = [0.0], retries.Retries(), ApiError("server", 403, b"")
    monkeypatch.setattr(retries.time, "monotonic", lambda: now[0])

    policy.note_break()
    now[0] += 2
    assert policy.patience(refusal)
    policy.note_success()
    now[0] += 2
    assert not policy.patience(refusal)
