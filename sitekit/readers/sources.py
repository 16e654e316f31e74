"""Reading and preprocessing every spectrum in a list of sources."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from itertools import chain, islice
from pathlib import Path

from sitekit.readers.discovery import Discovery, DiscoveryOptions
from sitekit.readers.parallel import map_in_parallel
from sitekit.readers.records import AcceptedSpectrum, Acquisition, ExcludedSpectrum, ReadResult, SourceFormat
from sitekit.readers.source_path import SourcePath
from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.spectra.spectrum import Spectrum
from sitekit.system.imports import import_spectrum_libraries
from sitekit.system.progress import show_progress
from sitekit.system.scratch import create_scratch_directory
from sitekit_calibration.arrays import FloatArray
from sitekit_calibration.errors import InputError

# Below this, the progress bar has a total, and threads are faster than starting processes.
_LOOKAHEAD_COUNT = 1_000


class NoSpectraError(InputError):
    """The sources hold no spectrum of a sample."""


def read_sources[Cached](
    sources: Sequence[Path | str | SourcePath],
    options: DiscoveryOptions | None = None,
    lookup_cached: Callable[[Acquisition], Cached | None] = lambda _: None,
) -> Iterator[ReadResult | Cached]:
    """Yield one result for everything found, in order. A result from `lookup_cached` replaces reading the file."""
    source_paths = [SourcePath.from_path(source) for source in sources]
    options = options or DiscoveryOptions()
    with _create_extraction_directory(options) as scratch_directory:
        discovered = Discovery(Path(scratch_directory), options).search_sources(source_paths)
        remaining = ((lookup_cached(item) or item) if isinstance(item, Acquisition) else item for item in discovered)
        lookahead = deque(islice(remaining, _LOOKAHEAD_COUNT))
        total = len(lookahead) if len(lookahead) < _LOOKAHEAD_COUNT else None
        if total is not None and all(map(_is_other_file, lookahead)):
            raise NoSpectraError(
                "No spectra were found in "
                f"{', '.join(source.display_name or 'the upload' for source in source_paths)}. "
                "Give Bruker directories, two-column text, mzML, mzXML, a feature table, or a zip of these."
            )
        if total is not None and any(isinstance(item, Acquisition) for item in lookahead):
            import_spectrum_libraries()
        items = chain((lookahead.popleft() for _ in range(len(lookahead))), remaining)
        results = map_in_parallel(read_acquisition, Acquisition, items, uses_processes=total is None)
        with closing(results):
            yield from show_progress(results, "Reading", "spectra", total)


def list_acquisitions(sources: Sequence[Path], options: DiscoveryOptions) -> list[Acquisition]:
    """Return the ids, spots and runs in `sources`, without reading any spectrum."""
    with _create_extraction_directory(options) as scratch_directory:
        items = Discovery(Path(scratch_directory), options).search_sources(map(SourcePath.from_path, sources))
        return [
            item if isinstance(item, Acquisition) else item.acquisition
            for item in items
            if not isinstance(item, ExcludedSpectrum)
        ]


def _create_extraction_directory(options: DiscoveryOptions) -> AbstractContextManager[Path | str]:
    return (
        create_scratch_directory(options.scratch_root)
        if options.scratch_root
        else tempfile.TemporaryDirectory(prefix="sitekit-")
    )


def read_spectrum(source: Path | str) -> Spectrum:
    """Read the raw m/z axis and intensities of one file, or of a directory with one acquisition."""
    with tempfile.TemporaryDirectory(prefix="sitekit-") as scratch_directory:
        discovery = Discovery(Path(scratch_directory), DiscoveryOptions())
        match list(islice(discovery.search_sources([SourcePath.from_path(source)]), 2)):
            case [Acquisition() as acquisition]:
                _, read_data = _open_acquisition(acquisition)
                if isinstance(data := read_data(), Spectrum):
                    return data
            case [ExcludedSpectrum(message=message)]:
                raise InputError(f"{source}: {message}.")
    raise InputError(f"{source} does not hold exactly one raw spectrum.")


def read_acquisition(acquisition: Acquisition) -> ReadResult:
    """Read and preprocess one acquisition."""
    # Imported here, like the readers, so that a process which delegates all reading to workers skips SciPy.
    from sitekit.spectra.preprocessing import preprocess_bins, preprocess_spectrum, sum_into_bins

    try:
        acquisition, read_data = _open_acquisition(acquisition)
        data = read_data()
        if not isinstance(data, Spectrum):
            return AcceptedSpectrum(acquisition, preprocess_bins(data))
        if acquisition.format is SourceFormat.BASELINED_TEXT:
            return AcceptedSpectrum(acquisition, preprocess_bins(sum_into_bins(data.mz, data.intensity)))
        return AcceptedSpectrum(acquisition, preprocess_spectrum(data))
    except (SpectrumExcludedError, OSError) as error:
        return ExcludedSpectrum.from_error(acquisition, error)


def _open_acquisition(acquisition: Acquisition) -> tuple[Acquisition, Callable[[], Spectrum | FloatArray]]:
    """Read the metadata, and return a reader of the data, so that an excluded spectrum keeps its date and spot."""
    if acquisition.format is SourceFormat.BRUKER:
        from sitekit.readers.bruker import BrukerReader

        reader = BrukerReader(acquisition.path)
        return reader.add_metadata(acquisition), reader.read_spectrum
    if acquisition.format is SourceFormat.XML:
        from sitekit.readers.xml_spectrum import read_xml_spectrum

        acquisition, spectrum = read_xml_spectrum(acquisition)
        return acquisition, lambda: spectrum
    from sitekit.readers.text_spectrum import read_text_spectrum

    return acquisition, lambda: read_text_spectrum(acquisition.path, acquisition.encoding)


def _is_other_file(item: object) -> bool:
    return isinstance(item, ExcludedSpectrum) and item.reason is ExclusionReason.OTHER_FILE
