"""Names of kinds and objects."""

from msgspec import Struct

GroupKind = tuple[str, str]


class Ref(Struct, frozen=True, order=True, gc=False, cache_hash=True):
    """An object's address. It carries no version: every version names the same object."""

    group: str
    kind: str
    namespace: str
    name: str

    @property
    def gk(self) -> GroupKind:
        return self.group, self.kind

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.path}"
