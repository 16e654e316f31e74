from collections import Counter

import numpy as np

from sitekit.ingestion.partitioning import choose_fold
from sitekit.site.cohort_loader import load_training_cohort
from sitekit.site.directory import Site
from sitekit.storage.samples import TEST_FOLD
from sitekit.workflows.get_status import get_status
from tests.support.files import query_store, save_file
from tests.support.tables import create_table_site


def test_a_fifth_is_the_test_part_and_the_folds_are_equal():
    counts = Counter()
    for _ in range(1000):
        counts[choose_fold(counts)] += 1
    assert counts == {TEST_FOLD: 200} | dict.fromkeys(range(5), 160)


def test_status_counts_exactly_the_labels_that_are_lacking(import_into_site, tmp_path):
    def add_resistant_rows(prefix, count):
        import_into_site(
            save_file(
                tmp_path / "rows.csv",
                "id,P1,P2,label\n" + "".join(f"{prefix}{index},{index},1,R\n" for index in range(count)),
            )
        )
        return get_status(tmp_path / "site")

    needed_count = add_resistant_rows("a", 30).labels_needed.positive_count
    assert needed_count == 124 - 30
    assert add_resistant_rows("b", needed_count - 1).partitions["calibration"].positive_count == 98
    assert add_resistant_rows("c", 1).labels_needed.positive_count == 0


def test_no_patient_is_in_two_folds_and_no_fold_changes(import_into_site, tmp_path):
    site = create_table_site(tmp_path / "site", 200)
    original_folds = dict(query_store(site, "SELECT sample_id, fold FROM samples"))
    import_into_site(
        labels="id,patient,episode,label\n"
        + "".join(f"S{index:05},family-{index % 40},stay-{index},\n" for index in range(200))
    )
    usable = query_store(site, "SELECT sample_id, patient, fold FROM samples WHERE state = 'usable'")
    assert 40 <= len(usable) < 200
    assert len({(patient, fold) for _, patient, fold in usable}) == 40
    assert all(original_folds[sample_id] == fold for sample_id, _, fold in usable)


def test_slicing_a_cohort_slices_its_digests(table_site):
    cohort = load_training_cohort(Site(table_site))
    assert cohort[np.array([5, 2])].isolates.digests.tolist() == [
        cohort.isolates.digests[5],
        cohort.isolates.digests[2],
    ]
