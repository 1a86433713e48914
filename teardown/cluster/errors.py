"""Answers from the API server that are not success."""

import re

import msgspec

from teardown.model.errors import TeardownError
from teardown.model.snapshot import Failed, Forbidden, Unseen

_WEBHOOK_DOWN = re.compile(r'failed calling webhook "([^"]+)"')
_DENIAL = re.compile(r"admission webhook .* denied|ValidatingAdmissionPolicy .* denied")
_UNAUTHORIZED = re.compile(r" cannot \w+ resource | cannot impersonate ")
_SHORT_TEXT = re.compile(r"[^<{\n\ufffd]{1,200}")
_LONGEST_MESSAGE = 1000


class Unreachable(TeardownError):
    """No answer came."""

    def __init__(self, message: str, *, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting


class _Cause(msgspec.Struct):
    field: str = ""


class _Details(msgspec.Struct):
    name: str = ""
    causes: list[_Cause] | None = None


class _Status(msgspec.Struct):
    kind: str = ""
    message: str = ""
    reason: str = ""
    details: _Details | None = None


class ApiError(TeardownError):
    """An error status. What its message means is worked out here, and nowhere else."""

    def __init__(self, server: str, status: int, body: bytes, retry_after: float = 0.0) -> None:
        try:
            decoded = msgspec.json.decode(body, type=_Status)
        except msgspec.DecodeError:  # Throttling and proxies answer in plain text.
            decoded = _Status(message=body.decode(errors="replace").strip())
        if decoded.kind == "Status":
            message = decoded.message[:_LONGEST_MESSAGE] or f"{server} answered {status}"
        elif status >= 400 and _SHORT_TEXT.fullmatch(decoded.message):
            message = f"{server} answered {status}: {decoded.message}"
        else:
            message = (
                f"{server} answered {status} with something other than Kubernetes. "
                "Check the address, and any gateway or login page in front of it."
            )
        super().__init__(message)
        self.status = status
        self.reason = decoded.reason
        causes = decoded.details and decoded.details.causes
        self.fields = [cause.field for cause in causes or () if cause.field]
        self.retry_after = retry_after
        # The name of the object that the server says does not exist.
        self.missing = decoded.details.name if decoded.details and status == 404 else ""

    @property
    def denied(self) -> bool:
        """A webhook picks its own status code, so only the message tells."""
        return bool(_DENIAL.search(str(self)))

    @property
    def refused(self) -> bool:
        """Whether admission or validation turned a write down, in whatever words."""
        by_plugin = self.status == 403 and not _UNAUTHORIZED.search(str(self))
        by_webhook = "admission webhook" in str(self) or "AdmissionPolicy" in str(self)
        return by_plugin or by_webhook or (self.status == 422 and bool(self.fields))

    @property
    def rejects_metadata(self) -> bool:
        """Whether this may be a proxy that passes only whole objects."""
        is_unknown = self.status in (400, 406, 415, 501) or "PartialObjectMetadata" in str(self)
        return is_unknown and not self.refused

    @property
    def dead_webhook(self) -> str | None:
        match = _WEBHOOK_DOWN.search(str(self))
        return match[1] if match else None

    @property
    def dead_converter(self) -> bool:
        return "conversion webhook" in str(self)

    def unseen(self, resource: str) -> Unseen:
        if self.means(403):
            return Forbidden(resource, str(self))
        return Failed(resource, str(self), self.dead_converter)

    def means(self, status: int) -> bool:
        """Whether the API server itself, not a guard, gave this status."""
        return self.status == status and not self.denied


class Unrouted(ApiError):
    """A 404 that says nothing of the object, as from a gateway with no route. It is an outage."""

    def __init__(self, server: str, answer: ApiError) -> None:
        super().__init__(server, 503, b"")
        self.args = (f"{answer} (such a 404 does not show that anything is gone)",)


class Silent(ApiError):
    """One API gives no answer, though the server does."""

    def __init__(self, server: str, api: str, seconds: float) -> None:
        super().__init__(server, 504, b"")
        self.args = (f"the API {api} gave no answer in {seconds:g} s, though the server is ready",)


class Unauthorized(TeardownError):
    """The cluster does not accept the credentials."""
