"""Faster imports of libraries, for processes that sitekit owns. A notebook's process is left alone."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from threading import Event
from types import ModuleType

# pybaselines and nmrglue import these for algorithms that sitekit does not use.
_DEFERRED_MODULE_NAMES = (
    "scipy.integrate",
    "scipy.interpolate",
    "scipy.linalg",
    "scipy.ndimage",
    "scipy.optimize",
    "scipy.optimize._minpack_py",
    "scipy.signal",
    "scipy.sparse.linalg",
    "scipy.spatial",
    "scipy.special",
    "scipy.stats",
)
_is_enabled = Event()


class _DeferredModule(ModuleType):
    """Stands in for a module. Each attribute is a function that imports the real module when it is called."""

    def __getattr__(self, name: str) -> Callable[..., object]:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *args, **kwargs: getattr(import_module(self.__name__), name)(*args, **kwargs)


@contextmanager
def _substitute_modules(substitutes: Mapping[str, ModuleType | None]) -> Iterator[None]:
    absent = {name: module for name, module in substitutes.items() if name not in sys.modules}
    sys.modules.update(absent)  # type: ignore[arg-type]  # None makes an import fail
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]


def enable_fast_imports() -> None:
    """Declare that sitekit owns this process, so that `import_spectrum_libraries` takes effect."""
    _is_enabled.set()


def import_spectrum_libraries() -> None:
    """Import pybaselines and nmrglue without most of SciPy, which would take a third of a plate's time."""
    if not _is_enabled.is_set() or "pybaselines" in sys.modules:
        return
    import_module("scipy.sparse")
    # If a later release of either needs more, the ordinary import on first use still works.
    with _substitute_modules({name: _DeferredModule(name) for name in _DEFERRED_MODULE_NAMES}), suppress(ImportError):
        import_module("pybaselines")
        import_module("nmrglue")


def import_prediction_libraries() -> None:
    """Import LightGBM too, without scikit-learn and pandas, which it loads for wrappers that prediction never uses."""
    import_spectrum_libraries()
    with _substitute_modules(dict.fromkeys(("sklearn", "pandas"))):
        import_module("lightgbm")
