"""What the sandbox raises."""


class SandboxError(Exception):
    """The sandbox cannot do what was asked; the message says why."""


class ApiError(SandboxError):
    """A request failed. `code` is its HTTP status, or 0 when no answer came."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"{code} {message}")
        self.code = code
