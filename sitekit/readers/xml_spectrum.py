"""mzML and mzXML files that hold one profile spectrum."""

import binascii
import re
from compression import zstd
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
from isal import isal_zlib
from lxml import etree

from sitekit.readers.records import Acquisition
from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.spectra.spectrum import MAX_POINTS, Spectrum, check_file_size
from sitekit_calibration.arrays import FloatArray

_MAX_ARRAY_BYTES = 16 * MAX_POINTS
# Accessions of the PSI-MS vocabulary.
_MZ_ARRAY, _INTENSITY_ARRAY = "MS:1000514", "MS:1000515"
_CENTROID_SPECTRUM = "MS:1000127"
_SERIAL_NUMBER = "MS:1000529"
_DATA_TYPES = {"MS:1000521": "<f4", "MS:1000523": "<f8", "MS:1000519": "<i4", "MS:1000522": "<i8"}
_COMPRESSIONS = {"MS:1000576": "none", "MS:1000574": "zlib", "MS:1003780": "zstd"}
_PROCESSING_STEPS = {"MS:1000592", "MS:1000593", "MS:1000782", "MS:1000783", "MS:1000784", "MS:1000785"}
_PROCESSING_NAME = re.compile("smooth|baseline", re.IGNORECASE)
_MIN_FLOAT_BIT_PATTERN = 2**28  # as an integer, any float above 1e-28 is larger, and no detector count is


def read_xml_spectrum(acquisition: Acquisition) -> tuple[Acquisition, Spectrum]:
    """Read the file of `acquisition`, and return it with the file's time and instrument."""
    check_file_size(acquisition.path)
    parser = etree.XMLParser(huge_tree=True, resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(acquisition.path.read_bytes(), parser)
    except etree.XMLSyntaxError as error:
        raise SpectrumExcludedError(
            ExclusionReason.TRUNCATED, f"the XML is truncated or damaged at line {error.lineno}"
        ) from None
    _check_unprocessed(root)
    scans = root.findall(".//{*}spectrum") or root.findall(".//{*}scan")
    if not scans:
        raise SpectrumExcludedError(ExclusionReason.EMPTY, "the file holds no spectrum")
    if len(scans) > 1:
        raise SpectrumExcludedError(
            ExclusionReason.UNREADABLE, f"the file holds {len(scans)} spectra; export one file for each"
        )
    if root.find(".//{*}msRun") is not None:
        return acquisition, _read_mzxml_scan(root, scans[0])
    for run in root.iter("{*}run"):
        with suppress(ValueError):
            acquisition = replace(acquisition, acquired=datetime.fromisoformat(run.get("startTimeStamp", "")))
    serial_number = root.find(f".//{{*}}cvParam[@accession='{_SERIAL_NUMBER}']")
    if serial_number is not None:
        acquisition = replace(acquisition, instrument=serial_number.get("value", ""))
    return acquisition, _read_mzml_scan(root, scans[0])


def _check_unprocessed(root: Any) -> None:
    for processing in root.iter("{*}dataProcessing"):
        for parameter in processing.iter("{*}cvParam", "{*}userParam", "{*}processingOperation"):
            name = parameter.get("name", "")
            if parameter.get("accession") in _PROCESSING_STEPS or _PROCESSING_NAME.search(name):
                raise SpectrumExcludedError(
                    ExclusionReason.PROCESSED, f"the file declares {name or 'processing'}; export the raw spectrum"
                )


def _get_parameters(root: Any, element: Any) -> dict[str, str]:
    """Return the name of each parameter of `element`, by accession, including those of referenced groups."""
    group_ids = {reference.get("ref") for reference in element.iterfind("{*}referenceableParamGroupRef")}
    owners = [element, *(group for group in root.iter("{*}referenceableParamGroup") if group.get("id") in group_ids)]
    return {
        parameter.get("accession", ""): parameter.get("name", "")
        for owner in owners
        for parameter in owner.iterfind("{*}cvParam")
    }


def _read_mzml_scan(root: Any, scan: Any) -> Spectrum:
    _check_profile(is_centroided=_CENTROID_SPECTRUM in _get_parameters(root, scan))
    arrays = dict.fromkeys((_MZ_ARRAY, _INTENSITY_ARRAY), np.empty(0))
    for element in scan.iter("{*}binaryDataArray"):
        parameters = _get_parameters(root, element)
        compressions = {
            _COMPRESSIONS.get(accession, name)
            for accession, name in parameters.items()
            if accession in _COMPRESSIONS or "compression" in name
        }
        data_type = next((_DATA_TYPES[accession] for accession in parameters if accession in _DATA_TYPES), None)
        for accession in arrays.keys() & parameters.keys():
            arrays[accession] = _decode_array(
                element.findtext("{*}binary", ""), " and ".join(sorted(compressions - {"none"})), data_type
            )
    return _create_spectrum(arrays[_MZ_ARRAY], arrays[_INTENSITY_ARRAY], scan.get("defaultArrayLength", ""))


def _read_mzxml_scan(root: Any, scan: Any) -> Spectrum:
    default = next((element.get("centroided") for element in root.iter("{*}dataProcessing")), None)
    _check_profile(is_centroided=scan.get("centroided", default) in ("1", "true"))
    peaks = scan.find("{*}peaks")
    if peaks is None or peaks.get("contentType", peaks.get("pairOrder", "m/z-int")) != "m/z-int":
        raise SpectrumExcludedError(ExclusionReason.UNREADABLE, "the scan has no array of m/z-int pairs")
    data_type = {"32": ">f4", "64": ">f8"}.get(peaks.get("precision", "32"))
    values = _decode_array(peaks.text or "", peaks.get("compressionType", "none").replace("none", ""), data_type)
    return _create_spectrum(values[0::2], values[1::2], scan.get("peaksCount", ""))


def _check_profile(*, is_centroided: bool) -> None:
    if is_centroided:
        raise SpectrumExcludedError(ExclusionReason.CENTROIDED, "it is a peak list; export the profile spectrum")


def _create_spectrum(mz: FloatArray, intensity: FloatArray, declared_count: str) -> Spectrum:
    if declared_count.isascii() and declared_count.isdecimal() and declared_count.lstrip("0") not in ("", str(len(mz))):
        raise SpectrumExcludedError(
            ExclusionReason.TRUNCATED, f"it has {len(mz):,} points, but declares {declared_count[:20]}"
        )
    return Spectrum(mz, intensity)


def _decode_array(text: str, compression: str, data_type: str | None) -> FloatArray:
    if compression not in ("", "zlib", "zstd"):
        raise SpectrumExcludedError(
            ExclusionReason.UNREADABLE,
            f"its arrays use {compression}, which is not supported; export it with zlib or no compression",
        )
    if data_type is None:
        raise SpectrumExcludedError(ExclusionReason.UNREADABLE, "an array declares no supported data type")
    try:
        content = binascii.a2b_base64(text)
        if compression and content:
            decompressor = isal_zlib.decompressobj() if compression == "zlib" else zstd.ZstdDecompressor()
            content = decompressor.decompress(content, _MAX_ARRAY_BYTES)
            if len(content) >= _MAX_ARRAY_BYTES:
                raise SpectrumExcludedError(
                    ExclusionReason.TOO_LARGE, f"it has more than the limit of {MAX_POINTS:,} points"
                )
            if not decompressor.eof:
                raise SpectrumExcludedError(ExclusionReason.TRUNCATED, "a compressed array ends early")
        values = np.frombuffer(content, data_type)
    except (ValueError, isal_zlib.error, zstd.ZstdError) as error:  # type: ignore[misc]  # isal types it as an instance
        raise SpectrumExcludedError(ExclusionReason.UNREADABLE, f"an array is damaged ({error})") from None
    if values.dtype.kind == "i" and values.any() and np.median(np.abs(values[values != 0])) > _MIN_FLOAT_BIT_PATTERN:
        raise SpectrumExcludedError(
            ExclusionReason.UNREADABLE, "an array is declared as integers, but holds floating-point numbers"
        )
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64)
