"""A run's identifications: those of its current file, on top of those that it has had."""

from collections.abc import Mapping

from sitekit.readers.identifications import Identification, IdentificationFile
from sitekit.site.pseudonyms import Pseudonymizer


class RunSpecies:
    """A `SpeciesSource` in which a deleted or replaced file cannot confirm what an earlier one refused.

    A shared file may name another isolate with the same id, so only a run's own file can lift a refusal.
    """

    def __init__(
        self,
        file: IdentificationFile | None,
        earlier: Mapping[str, tuple[str, bool, bool]],
        pseudonymizer: Pseudonymizer,
        *,
        is_shared: bool,
    ) -> None:
        self._file = file
        self._pseudonymizer = pseudonymizer
        self._is_shared = is_shared
        self._earlier = {key: Identification(*values) for key, values in earlier.items()}
        self.identifications = dict(self._earlier)

    @property
    def has_changed(self) -> bool:
        """Whether the file has changed the identification of any spectrum so far."""
        return self.identifications != self._earlier

    def identify_spectrum(self, sample_id: str, alias: str, spot: str, run_key: str) -> Identification | None:
        """Return and remember the identification of one spectrum."""
        key = self._pseudonymizer.hash_sample_id(f"{sample_id}\0{spot}").hex()
        current = self._file.identify_spectrum(sample_id, alias, spot, run_key) if self._file else None
        if current and not (self._is_shared and self._earlier.get(key, Identification()) != Identification()):
            self.identifications[key] = current
        return self.identifications.get(key)
