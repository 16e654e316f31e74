"""Random sequences of commands lose no reported call, end no alarm without cause, and keep erased ids off the disk."""

import shutil
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from sitekit.site.cohort_loader import Selection
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelRegistry
from sitekit.storage.results import ResultFilter
from sitekit.training.settings import TrainingSettings
from sitekit.workflows.calibrate_model import calibrate
from sitekit.workflows.delete_data import forget
from sitekit.workflows.get_status import get_status
from sitekit.workflows.import_data import import_files
from sitekit.workflows.list_results import list_results
from sitekit.workflows.manage_models import activate_model, roll_back_model
from sitekit.workflows.predict_samples import predict
from sitekit.workflows.train_model import train
from sitekit_calibration.decisions import Decision
from sitekit_calibration.errors import InputError
from tests.support.files import find_files_containing
from tests.support.tables import predict_new_rows

BATCH_SIZE = 240
INDEXES = st.integers(0, 1000)


@dataclass
class PredictedBatch:
    table: Path
    prefix: str
    label_imports: list = field(default_factory=list)


class SiteMachine(RuleBasedStateMachine):
    def __init__(self, template, observed_events):
        super().__init__()
        self.directory = tempfile.TemporaryDirectory()
        self.site = Path(shutil.copytree(template, Path(self.directory.name, "site")))
        self.observed_events = observed_events
        self.batches = []
        self.reported_calls = defaultdict(list)
        self.erased_ids = set()
        self.had_alarm = False
        self.may_end_alarm = lambda: False

    def teardown(self):
        self.directory.cleanup()

    def choose_batch(self, index):
        return self.batches[index % len(self.batches)]

    def record_predictions(self, predictions):
        for row in predictions:
            assert not (self.had_alarm and row.call in ("MRSA", "MSSA"))
            if row.sample_id not in self.erased_ids and self.reported_calls[row.sample_id][-1:] != [row.call]:
                self.reported_calls[row.sample_id].append(row.call)

    def holds_limit_since_the_break(self):
        """Score every labelled drifted row with the active model, without the product's monitoring."""
        model = ModelRegistry(Site(self.site)).load_model()
        table = pd.concat(
            pd.read_csv(batch.table) for batch in self.batches if batch.label_imports and batch.prefix.startswith("D")
        )
        scores = model.compute_scores(table[table["label"] == "R"].filter(regex=r"^P\d").to_numpy(np.float32))
        return np.mean(model.calibration.decide_classes(scores) == Decision.NEGATIVE) < 0.1

    @initialize(is_drifted=st.sampled_from([True, True, False]))
    def predict_and_label_first_batch(self, is_drifted):
        self.predict_new_batch(is_drifted)
        self.import_labels(0, with_features=False)

    @precondition(lambda self: len(self.batches) < 3)
    @rule(is_drifted=st.booleans())
    def predict_new_batch(self, is_drifted):
        number = len(self.batches)
        prefix = f"{'D' if is_drifted else 'N'}{number}X"
        table, predictions = predict_new_rows(
            self.site,
            BATCH_SIZE + 60 * is_drifted,
            prefix=prefix,
            seed=20 + number,
            first_day=date(2025, 1, 1) + timedelta(160 * number),
            masked_share=0.5 * is_drifted,
        )
        self.batches.append(PredictedBatch(table, prefix))
        self.record_predictions(predictions)

    @rule(index=INDEXES)
    def predict_again(self, index):
        self.record_predictions(predict(self.site, [self.choose_batch(index).table]))

    @rule(index=INDEXES, with_features=st.booleans())
    def import_labels(self, index, with_features):
        batch = self.choose_batch(index)
        report = (
            import_files(self.site, [batch.table]) if with_features else import_files(self.site, labels=batch.table)
        )
        batch.label_imports += filter(None, [report.import_number])

    @rule(since=st.sampled_from([None, date(2025, 1, 1)]), activate=st.booleans())
    def recalibrate(self, since, activate):
        with suppress(InputError):  # there may be no isolates since that day
            calibrate(self.site, selection=Selection(since), activate=activate)
        self.may_end_alarm = self.holds_limit_since_the_break

    @rule(activate=st.booleans())
    def train_model(self, activate):
        train(self.site, TrainingSettings(rounds=2), activate=activate)
        self.may_end_alarm = self.holds_limit_since_the_break

    @rule(index=INDEXES)
    def activate_version(self, index):
        versions = ModelRegistry(Site(self.site)).list_versions()
        activate_model(self.site, versions[index % len(versions)])
        self.may_end_alarm = self.holds_limit_since_the_break

    @precondition(lambda self: len(ModelRegistry(Site(self.site)).list_active_history()) > 1)
    @rule()
    def roll_back(self):
        roll_back_model(self.site)
        self.may_end_alarm = self.holds_limit_since_the_break

    @rule(index=INDEXES)
    def erase_discordant_patient(self, index):
        if discordant := list_results(self.site, ResultFilter(is_discordant=True)):
            sample_id = discordant[index % len(discordant)].sample_id
            forget(self.site, patient=f"{sample_id[:3]}-patient-{int(sample_id[3:])}")
            self.erased_ids.add(sample_id)
            del self.reported_calls[sample_id]
            self.observed_events["erasure"] += 1

    @rule(index=INDEXES)
    def undo_import(self, index):
        batch = self.choose_batch(index)
        if batch.label_imports:
            forget(self.site, import_number=batch.label_imports.pop())
            self.may_end_alarm = lambda: not batch.label_imports

    @invariant()
    def check_site(self):
        logged_calls = defaultdict(list)
        for result in list_results(self.site, ResultFilter()):
            if logged_calls[result.sample_id][-1:] != [result.call]:
                logged_calls[result.sample_id].append(result.call)
        assert logged_calls == self.reported_calls
        assert [path for sample_id in self.erased_ids for path in find_files_containing(self.site, sample_id)] == []
        has_alarm = get_status(self.site).alarm
        if has_alarm != self.had_alarm:
            assert has_alarm or self.may_end_alarm()
            self.observed_events["alarm raised" if has_alarm else "alarm ended"] += 1
        self.had_alarm = has_alarm
        self.may_end_alarm = lambda: False


def test_invariants_hold_for_random_sequences(shared_table_site):
    observed_events = Counter()
    run_state_machine_as_test(
        lambda: SiteMachine(shared_table_site, observed_events),
        settings=settings(max_examples=12, stateful_step_count=14, phases=[Phase.generate]),
    )
    assert observed_events.keys() == {"alarm raised", "alarm ended", "erasure"}
