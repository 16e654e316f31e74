-- The spectra of an import that was cut short count for nothing until a later import meets them again.
CREATE TABLE imports (
    id INTEGER PRIMARY KEY AUTOINCREMENT, started TEXT NOT NULL, finished INTEGER NOT NULL DEFAULT 0,
    description TEXT NOT NULL
);
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Files that were read before, by a hash of their path, size and time: their spectrum, or why they gave none.
CREATE TABLE seen (stamp BLOB PRIMARY KEY, digest BLOB, cause TEXT, reason TEXT) WITHOUT ROWID;

CREATE TABLE spectra (
    id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, import INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
    sample_id TEXT NOT NULL, alias TEXT NOT NULL, folder TEXT NOT NULL, spot TEXT NOT NULL, day TEXT, year INTEGER,
    instrument TEXT NOT NULL
);
CREATE INDEX spectra_by_id ON spectra (sample_id);
CREATE INDEX spectra_by_any_case ON spectra (sample_id COLLATE NOCASE);
CREATE INDEX spectra_by_alias ON spectra (alias) WHERE alias != '';
CREATE TABLE features (spectrum INTEGER PRIMARY KEY REFERENCES spectra ON DELETE CASCADE, vector BLOB NOT NULL);

-- The latest import's word counts. An empty problem means S. aureus.
CREATE TABLE identified (
    digest BLOB NOT NULL REFERENCES spectra (digest) ON DELETE CASCADE,
    import INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE, problem TEXT NOT NULL, PRIMARY KEY (digest, import)
) WITHOUT ROWID;

-- Every label ever given. One with a digest came in the same table as that spectrum and belongs to it alone.
-- `patient` and `episode` are keyed hashes. `target` is the spectra's id that `sample_id` stands for.
CREATE TABLE labels (
    id INTEGER PRIMARY KEY, import INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE, sample_id TEXT NOT NULL,
    target TEXT NOT NULL, digest BLOB REFERENCES spectra (digest) ON DELETE CASCADE,
    result INTEGER, patient BLOB, episode BLOB, day TEXT, row INTEGER NOT NULL
);
CREATE INDEX labels_by_target ON labels (target COLLATE NOCASE);
CREATE INDEX labels_by_digest ON labels (digest) WHERE digest IS NOT NULL;
CREATE TABLE label_files (
    digest BLOB PRIMARY KEY, import INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE
) WITHOUT ROWID;

-- A key is a patient's hash or a spectrum's digest. A part outlives `forget`, so that a spectrum which comes
-- back cannot move from a model's training rows to its test rows.
CREATE TABLE parts (key BLOB PRIMARY KEY, part TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE erased (key BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE used (
    model INTEGER NOT NULL, digest BLOB NOT NULL, trained INTEGER NOT NULL, PRIMARY KEY (model, digest)
) WITHOUT ROWID;

-- Derived from the tables above at the end of every import. `anchor` is the digest of a sample's first spectrum.
CREATE TABLE samples (
    id INTEGER PRIMARY KEY, anchor BLOB NOT NULL, sample_id TEXT NOT NULL, day TEXT, year INTEGER,
    instrument TEXT NOT NULL, result INTEGER, labelled_by INTEGER, patient BLOB, episode BLOB,
    state TEXT NOT NULL, note TEXT NOT NULL, first_of_patient INTEGER NOT NULL DEFAULT 1, part TEXT
);
CREATE TABLE members (spectrum INTEGER PRIMARY KEY, sample INTEGER NOT NULL);
CREATE INDEX members_by_sample ON members (sample);

-- `after_import` orders a prediction among the imports, which tells when its outcome became known.
CREATE TABLE predictions (
    id INTEGER PRIMARY KEY, made TEXT NOT NULL, after_import INTEGER NOT NULL, model INTEGER NOT NULL,
    anchor BLOB NOT NULL, sample_id TEXT NOT NULL, alias TEXT NOT NULL, folder TEXT NOT NULL, day TEXT,
    instrument TEXT NOT NULL, score REAL, probability REAL, call TEXT NOT NULL, likeness REAL, shift REAL,
    UNIQUE (model, anchor, sample_id)
);
CREATE INDEX predictions_by_id ON predictions (sample_id);
CREATE INDEX predictions_by_alias ON predictions (alias) WHERE alias != '';
