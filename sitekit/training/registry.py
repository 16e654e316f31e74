"""Named extensions, which come from this process or from installed packages, and never from the network."""

from collections.abc import Iterable
from typing import Protocol

from sitekit.training.settings import EXTENSION_NAME
from sitekit_calibration.errors import InputError


class Named(Protocol):
    """An extension."""

    @property
    def name(self) -> str:
        """The name under which it is selected."""


class Registry[Extension: Named]:
    """The extensions of one `kind`. Installed packages add theirs to the entry point group `entry_point_group`."""

    def __init__(self, kind: str, entry_point_group: str, built_in: Iterable[Extension]) -> None:
        self._kind = kind
        self._entry_point_group = entry_point_group
        self._extensions = {extension.name: extension for extension in built_in}

    def register_extension(self, extension: Extension) -> None:
        """Add `extension`, whose name must be new."""
        if not EXTENSION_NAME.fullmatch(extension.name):
            raise InputError(f"A {self._kind} name must match {EXTENSION_NAME.pattern}, got {extension.name!r}.")
        if self._extensions.setdefault(extension.name, extension) != extension:
            raise InputError(f"Another {self._kind} is already registered as {extension.name!r}.")

    def get_extension(self, name: str) -> Extension:
        """Return the extension `name`, or raise `InputError`."""
        if name not in self._extensions:
            from importlib.metadata import entry_points

            for entry_point in entry_points(group=self._entry_point_group):
                self.register_extension(entry_point.load())
        if name not in self._extensions:
            raise InputError(f"There is no {self._kind} {name!r}. Choose from: {', '.join(self._extensions)}.")
        return self._extensions[name]
