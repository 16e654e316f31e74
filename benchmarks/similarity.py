"""The share of spectra that the similarity check withholds a call from, with the invalid share in brackets."""

from itertools import cycle

import numpy as np
import pandas as pd

from benchmarks.cohorts import DATA_DIRECTORY, MADRID_SITES, create_synthetic_cohort, load_madrid
from sitekit.models.outlier_detector import fit_outlier_detector
from sitekit.readers.sources import read_spectrum
from sitekit.spectra.preprocessing import preprocess_spectrum, subtract_baseline
from sitekit.spectra.spectrum import Spectrum

_MIXTURE_SHARES = (0, 0.25, 0.5, 0.75, 0.9)


def read_real_spectra(name):
    """Read the spectra in one Bruker data set that are not empty."""
    spectra = (read_spectrum(path.parent) for path in sorted((DATA_DIRECTORY / "bruker" / name).rglob("fid")))
    return [spectrum for spectrum in spectra if spectrum.intensity.any()]


def mix_spectra(main_spectrum, other_spectrum, share):
    """Return the features of two raw spectra added, with `share` of the signal above the baseline from the second."""
    other = np.interp(main_spectrum.mz, other_spectrum.mz, other_spectrum.intensity)
    scale = subtract_baseline(main_spectrum.intensity).sum() / subtract_baseline(other).sum()
    return preprocess_spectrum(
        Spectrum(main_spectrum.mz, (1 - share) * main_spectrum.intensity + share * scale * other)
    )


def describe_refusals(detector, features):
    """Format the shares of `features` that `detector` flags."""
    similarities, _ = detector.compute_similarities(features)
    return (
        f"{np.mean(similarities < detector.bounds.abstain_threshold):.0%} "
        f"({np.mean(similarities < detector.bounds.invalid_threshold):.0%}) of {len(features)}"
    )


def main():
    """Print the check's results on Madrid's other species, and on sums of real spectra."""
    for site_name in MADRID_SITES:
        cohort = load_madrid(site_name)
        is_training = np.arange(len(cohort)) % 5 > 0
        detector = fit_outlier_detector(
            cohort[is_training].first_spectra, cohort[is_training].mean_spectra.mean(axis=0), is_profile=True
        )
        print(f"{site_name}, held-out K. pneumoniae: {describe_refusals(detector, cohort[~is_training].features)}")
        others = load_madrid(site_name, other_species=True)
        for species in np.unique(others.isolates.sample_ids):
            own = others[others.isolates.sample_ids == species]
            print(f"{site_name}, {len(own)} {species}: {describe_refusals(detector, own.features)}")
    klebsiella, other_genera = read_real_spectra("biotyper-run"), read_real_spectra("named")
    features = np.array([preprocess_spectrum(spectrum) for spectrum in klebsiella[::2]])
    detector = fit_outlier_detector(features, features.mean(axis=0), is_profile=True)
    for share in _MIXTURE_SHARES:
        mixtures = np.array([mix_spectra(*pair, share) for pair in zip(klebsiella[1::2], cycle(other_genera))])
        print(f"Klebsiella with {share:.0%} of another genus: {describe_refusals(detector, mixtures)}")
    synthetic_mean = create_synthetic_cohort(0, 500, 0).features.mean(axis=0)
    real_mean = pd.read_csv(DATA_DIRECTORY / "driams" / "mean-spectra.csv")[["mssa", "mrsa"]].mean(axis=1)
    print(f"The simulator's mean spectrum correlates {np.corrcoef(synthetic_mean, real_mean)[0, 1]:.2f} with DRIAMS's.")


if __name__ == "__main__":
    main()
