"""What a namespace can be called. The command line imports this: keep it light."""

import re


def is_namespace_name(text: str) -> bool:
    return bool(re.fullmatch("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text))
