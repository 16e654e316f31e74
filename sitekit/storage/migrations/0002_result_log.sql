-- Adds the append-only result log, the site's safety state and the cross-fitting folds. The derived tables start
-- empty, and `upgrade_pending` makes the next command rebuild them.
INSERT INTO meta SELECT 'upgrade_pending', 'true' WHERE EXISTS (SELECT 1 FROM imports) OR EXISTS (SELECT 1 FROM used);

-- Ranges of the ids of earlier labels that the import repeated, as JSON.
ALTER TABLE imports ADD COLUMN repeated_labels TEXT NOT NULL DEFAULT '[]';

ALTER TABLE seen RENAME TO file_cache;
ALTER TABLE file_cache RENAME COLUMN stamp TO cache_key;
ALTER TABLE file_cache RENAME COLUMN reason TO message;
ALTER TABLE file_cache RENAME COLUMN cause TO reason;
-- Files that version 1 refused may be readable now.
DELETE FROM file_cache WHERE digest IS NULL;

ALTER TABLE spectra RENAME COLUMN import TO import_id;
ALTER TABLE spectra RENAME COLUMN folder TO run_key;
CREATE INDEX spectra_by_import ON spectra (import_id);

ALTER TABLE identified RENAME TO identifications;
ALTER TABLE identifications RENAME COLUMN import TO import_id;
CREATE INDEX identifications_by_import ON identifications (import_id);

-- `spectrum_id` and `predicted_id` are the ids that the label stands for, among spectra and among logged samples.
DROP INDEX labels_by_target;
ALTER TABLE labels RENAME COLUMN import TO import_id;
ALTER TABLE labels RENAME COLUMN target TO spectrum_id;
ALTER TABLE labels RENAME COLUMN row TO row_number;
ALTER TABLE labels ADD COLUMN predicted_id TEXT NOT NULL DEFAULT '';
ALTER TABLE labels ADD COLUMN isolate TEXT NOT NULL DEFAULT '';
ALTER TABLE labels ADD COLUMN specimen TEXT NOT NULL DEFAULT '';
ALTER TABLE labels ADD COLUMN is_matched INTEGER NOT NULL DEFAULT 0;
UPDATE labels SET predicted_id = spectrum_id;
CREATE INDEX labels_by_sample_id ON labels (sample_id COLLATE NOCASE);
CREATE INDEX labels_by_spectrum_id ON labels (spectrum_id);
CREATE INDEX labels_by_predicted_id ON labels (predicted_id);
CREATE INDEX labels_by_import ON labels (import_id);
CREATE INDEX labels_by_patient ON labels (patient) WHERE patient IS NOT NULL;
CREATE INDEX unmatched_labels ON labels (sample_id) WHERE NOT is_matched;
ALTER TABLE label_files RENAME COLUMN import TO import_id;

-- A key is a patient's hash or a spectrum's digest. Fold -1 is the test part, and 0 to 4 are cross-fitting folds.
-- An assignment outlives `forget`, so that a spectrum which returns cannot move to another fold.
CREATE TABLE partitions (key BLOB PRIMARY KEY, fold INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO partitions SELECT key, -1 FROM parts WHERE part = 'test';
CREATE TEMP TABLE patient_folds (key BLOB PRIMARY KEY, fold INTEGER) WITHOUT ROWID;
INSERT INTO patient_folds SELECT key, (row_number() OVER (ORDER BY result, part, key) - 1) % 5 FROM (
    SELECT coalesce(patient, anchor) AS key, min(result) AS result, min(part) AS part FROM samples
    WHERE part != 'test' GROUP BY 1
);
INSERT OR IGNORE INTO partitions SELECT key, fold FROM patient_folds;
INSERT OR IGNORE INTO partitions SELECT digest, fold FROM samples
    JOIN patient_folds ON key = coalesce(patient, anchor)
    JOIN members ON sample = samples.id JOIN spectra ON spectra.id = spectrum;
INSERT OR IGNORE INTO partitions SELECT key, 0 FROM parts;
DROP TABLE patient_folds;
DROP TABLE parts;

-- Keyed hashes of erased patients' sample ids. An undated entry has an empty `day`.
CREATE TABLE erased_ids (key BLOB NOT NULL, day TEXT NOT NULL, PRIMARY KEY (key, day)) WITHOUT ROWID;

-- `member` is the ensemble member that was not trained on the spectrum, if the model is cross-fitted.
ALTER TABLE used RENAME TO model_usage;
ALTER TABLE model_usage RENAME COLUMN trained TO is_trained;
ALTER TABLE model_usage ADD COLUMN member INTEGER;
ALTER TABLE model_usage ADD COLUMN is_calibrated INTEGER NOT NULL DEFAULT 0;
UPDATE model_usage SET is_calibrated = NOT is_trained;

-- `scorer` is the version whose network and trees a model uses.
CREATE TABLE models (version INTEGER PRIMARY KEY, checksum TEXT NOT NULL, scorer INTEGER NOT NULL);
CREATE TABLE activations (
    id INTEGER PRIMARY KEY, model INTEGER NOT NULL, activated_at TEXT NOT NULL, user TEXT NOT NULL,
    reason TEXT NOT NULL, is_rollback INTEGER NOT NULL
);

DROP TABLE samples;
DROP TABLE members;
CREATE TABLE samples (
    id INTEGER PRIMARY KEY, first_digest BLOB NOT NULL, sample_id TEXT NOT NULL, day TEXT, year INTEGER,
    instrument TEXT NOT NULL, result INTEGER, patient BLOB, episode BLOB, specimen TEXT NOT NULL, state TEXT NOT NULL,
    reason TEXT, is_first_of_patient INTEGER NOT NULL DEFAULT 1, fold INTEGER
);
CREATE INDEX samples_by_id ON samples (sample_id);
CREATE INDEX samples_by_patient ON samples (patient) WHERE patient IS NOT NULL;
CREATE INDEX samples_by_state ON samples (state, is_first_of_patient, result, fold, instrument, day);
CREATE TABLE sample_spectra (
    spectrum INTEGER PRIMARY KEY, sample INTEGER NOT NULL REFERENCES samples ON DELETE CASCADE
);
CREATE INDEX sample_spectra_by_sample ON sample_spectra (sample);

ALTER TABLE predictions RENAME TO old_predictions;
DROP INDEX predictions_by_id;
DROP INDEX predictions_by_alias;
CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, reported_at TEXT NOT NULL);

-- One sample of one run. The columns from `label` on are derived from the labels.
CREATE TABLE predicted_samples (
    id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL REFERENCES runs, sample_id TEXT NOT NULL,
    alias TEXT NOT NULL, day TEXT, instrument TEXT NOT NULL,
    label INTEGER, label_import INTEGER, ast_result INTEGER, patient BLOB, episode BLOB, specimen TEXT, label_day TEXT
);
CREATE INDEX predicted_samples_by_id ON predicted_samples (sample_id COLLATE NOCASE);
CREATE INDEX predicted_samples_by_alias ON predicted_samples (alias) WHERE alias != '';
CREATE INDEX predicted_samples_by_run ON predicted_samples (run);
CREATE INDEX predicted_samples_by_patient ON predicted_samples (patient) WHERE patient IS NOT NULL;
CREATE TABLE predicted_spectra (
    digest BLOB NOT NULL, sample INTEGER NOT NULL REFERENCES predicted_samples ON DELETE CASCADE,
    PRIMARY KEY (digest, sample)
) WITHOUT ROWID;
CREATE INDEX predicted_spectra_by_sample ON predicted_spectra (sample);
-- Kept for display, until the site's retention period ends.
CREATE TABLE predicted_features (
    sample INTEGER PRIMARY KEY REFERENCES predicted_samples ON DELETE CASCADE, stored_at TEXT NOT NULL,
    vector BLOB NOT NULL
);
CREATE INDEX predicted_features_by_time ON predicted_features (stored_at);

-- The result log. `after_import` orders a row among the imports. `model_decision` is what the model would have
-- called under the thresholds in force, and `signed_decision` under its own; both are NULL if it is not monitored.
CREATE TABLE predictions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sample INTEGER NOT NULL REFERENCES predicted_samples ON DELETE CASCADE,
    reported_at TEXT NOT NULL, after_import INTEGER NOT NULL, status TEXT NOT NULL, model INTEGER NOT NULL,
    call TEXT NOT NULL, decision INTEGER NOT NULL, reason TEXT NOT NULL, reason_code TEXT, spot TEXT NOT NULL,
    spot_calls TEXT NOT NULL, acquired TEXT NOT NULL, score REAL, probability REAL, model_decision INTEGER,
    signed_decision INTEGER, negative_below REAL, positive_above REAL, very_major_limit REAL, major_limit REAL,
    similarity REAL, shift REAL, is_confirmed INTEGER NOT NULL
);
CREATE INDEX predictions_by_sample ON predictions (sample);
CREATE INDEX predictions_by_time ON predictions (reported_at);
CREATE TRIGGER predictions_are_append_only BEFORE UPDATE OF call, probability, reason, reported_at ON predictions
    BEGIN SELECT raise(ABORT, 'the result log is append-only'); END;

INSERT INTO runs SELECT min(id), '', min(made) FROM old_predictions GROUP BY folder;
CREATE TEMP TABLE old_samples AS SELECT id, min(id) OVER (PARTITION BY anchor, sample_id) AS sample,
    min(id) OVER (PARTITION BY folder) AS run,
    call != first_value(call) OVER (PARTITION BY anchor, sample_id ORDER BY id) AS is_amended,
    CASE call WHEN 'MRSA' THEN 1 WHEN 'MSSA' THEN 0 ELSE -1 END AS decision FROM old_predictions;
INSERT INTO predicted_samples (id, run, sample_id, alias, day, instrument)
    SELECT id, run, sample_id, alias, day, instrument FROM old_samples JOIN old_predictions USING (id) WHERE id = sample;
INSERT INTO predicted_spectra SELECT anchor, id FROM old_samples JOIN old_predictions USING (id) WHERE id = sample;
INSERT INTO predictions (
    id, sample, reported_at, after_import, status, model, call, decision, reason, spot, spot_calls, acquired, score,
    probability, model_decision, signed_decision, similarity, shift, is_confirmed
) SELECT id, sample, made, after_import, iif(is_amended, 'amended', 'final'), model, call, decision, '', '', '[]',
    coalesce(day, ''), score, probability, decision, decision, likeness, shift, 0
    FROM old_samples JOIN old_predictions USING (id);
DROP TABLE old_samples;
DROP TABLE old_predictions;

-- One labelled isolate that its model had not seen, under its first prediction. Erasure clears the columns from
-- `sample_id` on and keeps the rest, so that it cannot end an alarm.
CREATE TABLE outcomes (
    prediction INTEGER PRIMARY KEY, label INTEGER NOT NULL, label_import INTEGER NOT NULL,
    known_after INTEGER NOT NULL, result INTEGER NOT NULL, day TEXT NOT NULL, error_limit REAL, is_error INTEGER,
    is_signed_error INTEGER, is_counted INTEGER NOT NULL,
    sample_id TEXT, patient BLOB, episode BLOB, specimen TEXT, instrument TEXT, model INTEGER, score REAL,
    probability REAL, decision INTEGER
);
CREATE INDEX outcomes_in_order ON outcomes (result, known_after, prediction, error_limit, is_error, is_signed_error)
    WHERE is_counted;
CREATE INDEX outcomes_by_id ON outcomes (sample_id);
CREATE INDEX outcomes_by_patient ON outcomes (patient) WHERE patient IS NOT NULL;

-- An alarm covers one class's outcomes up to `last_prediction`, which is NULL until a model clears it.
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY AUTOINCREMENT, result INTEGER NOT NULL, raised_at TEXT NOT NULL, day TEXT NOT NULL,
    error_limit REAL NOT NULL, errors INTEGER NOT NULL, isolates INTEGER NOT NULL, first_prediction INTEGER NOT NULL,
    last_prediction INTEGER
);
CREATE TABLE alarm_clearances (
    alarm INTEGER NOT NULL REFERENCES alarms ON DELETE CASCADE, model INTEGER NOT NULL, PRIMARY KEY (alarm, model)
) WITHOUT ROWID;
CREATE TABLE threshold_history (
    id INTEGER PRIMARY KEY, reported_at TEXT NOT NULL, model INTEGER NOT NULL, instrument TEXT NOT NULL,
    negative_below REAL, positive_above REAL, is_tightened INTEGER NOT NULL
);

-- The watcher's progress. `watcher` and `run` are hashes, because a run can be named after a sample.
CREATE TABLE watched_runs (
    watcher TEXT NOT NULL, run TEXT NOT NULL, state TEXT NOT NULL, PRIMARY KEY (watcher, run)
) WITHOUT ROWID;

-- Results that are queued for `destination` as HL7 messages. `detail` is the receiver's reason for a rejection.
CREATE TABLE outbox (
    destination TEXT NOT NULL, prediction INTEGER NOT NULL REFERENCES predictions ON DELETE CASCADE,
    state TEXT NOT NULL, detail TEXT NOT NULL, PRIMARY KEY (prediction, destination)
) WITHOUT ROWID;
CREATE INDEX undelivered_results ON outbox (prediction) WHERE state != 'delivered'
