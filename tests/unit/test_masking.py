"""No part of a secret value survives in a log, however it was encoded."""

import random
from base64 import encodebytes

import pytest

from teardown.model.causes import Cause, Code
from teardown.run.masking import masked


@pytest.mark.parametrize("length", [6, 7, 8, 20, 80, 200])
@pytest.mark.parametrize("before", ["", "a", "a:", "admin:"])
def test_base64_is_masked_at_any_offset_and_across_lines(length, before):
    value = random.Random(length).randbytes(length).hex()[:length]
    lines = encodebytes(f"{before}{value}\n".encode()).decode().splitlines()
    log = Cause(Code.HOOK_FAILED, "failed", evidence=("cannot connect", *lines))

    plain, *encoded = masked(log, [value]).evidence

    assert plain == "cannot connect"
    assert all(line == "***" or len(line) <= 8 for line in encoded) and "***" in encoded
