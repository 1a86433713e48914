"""Answers from the API server that are not success."""

import re

import msgspec

from teardown.model.errors import TeardownError

_WEBHOOK_DOWN = re.compile(r'failed calling webhook "([^"]+)"')
_DENIAL = re.compile(r"admission webhook .* denied|ValidatingAdmissionPolicy .* denied")
_LONGEST_MESSAGE = 1000


class Unreachable(TeardownError):
    """No answer came."""

    def __init__(self, message: str, *, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting


class _Status(msgspec.Struct):
    message: str = ""
    reason: str = ""


class ApiError(TeardownError):
    def __init__(self, status: int, body: bytes, retry_after: float = 0.0) -> None:
        try:
            decoded = msgspec.json.decode(body, type=_Status)
        except msgspec.DecodeError:  # Throttling and proxies answer in plain text.
            decoded = _Status(body.decode(errors="replace").strip())
        super().__init__(decoded.message[:_LONGEST_MESSAGE] or f"the server answered {status}")
        self.status = status
        self.reason = decoded.reason
        self.retry_after = retry_after

    @property
    def denied(self) -> bool:
        """A webhook picks its own status code, so only the message tells."""
        return bool(_DENIAL.search(str(self)))

    @property
    def dead_webhook(self) -> str | None:
        match = _WEBHOOK_DOWN.search(str(self))
        return match[1] if match else None

    @property
    def dead_converter(self) -> bool:
        return "conversion webhook" in str(self)

    def means(self, status: int) -> bool:
        """Whether the API server itself, not a guard, gave this status."""
        return self.status == status and not self.denied


class Unauthorized(TeardownError):
    """The cluster does not accept the credentials."""
