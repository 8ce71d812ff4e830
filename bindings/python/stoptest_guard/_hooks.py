"""How an adapter finds its way into a framework."""

import sys
from importlib import metadata


def missing_hook(hook: str, package: str, tested: str) -> RuntimeError:
    return RuntimeError(
        f"the guard needs {hook}, which it cannot find in {package} {metadata.version(package)}. "
        f"It was tested with {package} {tested}"
    )


def is_a(value: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a provider's SDK that the app does not use."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
