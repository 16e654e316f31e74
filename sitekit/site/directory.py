"""A site's directory, which only its owner can read."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sitekit.site.settings import SETTINGS_TEMPLATE, SiteSettings, read_settings
from sitekit.storage.database import Database, open_database
from sitekit.storage.metadata import read_target
from sitekit.system.files import PRIVATE_MODE, write_file
from sitekit.system.locks import acquire_file_lock
from sitekit.targets import Target
from sitekit_calibration.errors import InputError

_WRITE_LOCK_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Site:
    """The paths of one site. Workflows get it from `open_site` or `create_site`."""

    path: Path

    @property
    def exists(self) -> bool:
        """Whether the directory is a site."""
        return self.settings_path.is_file()

    @property
    def name(self) -> str:
        """The directory's name."""
        return self.path.resolve().name

    @property
    def settings_path(self) -> Path:
        """The path of `site.toml`."""
        return self.path / "site.toml"

    @property
    def database_path(self) -> Path:
        """The path of the store."""
        return self.path / "store.sqlite"

    @property
    def key_directory(self) -> Path:
        """The directory of the private keys."""
        return self.path / "keys"

    @property
    def model_directory(self) -> Path:
        """The directory of the numbered models."""
        return self.path / "models"

    @property
    def scratch_root(self) -> Path:
        """The parent of the directories for uploads and extracted zips."""
        return self.path / ".scratch"

    @property
    def import_report_path(self) -> Path:
        """The path of the last import's full list."""
        return self.path / "last-import.csv"

    def read_settings(self) -> SiteSettings:
        """Read `site.toml`."""
        return read_settings(self.settings_path)

    def read_target(self) -> Target:
        """Read the site's target."""
        with self.open_database() as database:
            return read_target(database)

    def open_database(self) -> AbstractContextManager[Database]:
        """Open the store."""
        return open_database(self.database_path)

    @contextmanager
    def begin_transaction(self, *, write: bool = True) -> Iterator[Database]:
        """Open the store and run the block in one transaction."""
        with self.open_database() as database, database.begin_transaction(write=write):
            yield database

    def acquire_write_lock(self) -> AbstractContextManager[None]:
        """Exclude other commands that import, delete or restore."""
        return acquire_file_lock(
            self.path / ".lock", f"Another sitekit command is changing {self.path}.", _WRITE_LOCK_TIMEOUT_SECONDS
        )

    def initialize_directory(self) -> None:
        """Create the store and settings in a directory that is new, or that holds only `site.toml`."""
        self.path.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in self.path.iterdir() if not path.name.startswith(".")}
        is_new = names <= {self.settings_path.name} or names == {self.database_path.name}
        if not (is_new or self.exists):
            raise InputError(f"{self.path} holds other files and is not a site. Give a new or empty directory.")
        self.path.chmod(0o700)
        if is_new:
            with self.acquire_write_lock(), open_database(self.database_path, create=True):
                if not self.exists:
                    write_file(self.settings_path, SETTINGS_TEMPLATE, mode=PRIVATE_MODE)
