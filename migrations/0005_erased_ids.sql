-- The ids of erased rows, so that a replayed request does not store them again. It holds nothing that the
-- erasure amendments in the sink do not, and the witness refills it from those.
CREATE TABLE audit_erased (
  id TEXT PRIMARY KEY,
  at TEXT NOT NULL,
  day TEXT NOT NULL
) STRICT, WITHOUT ROWID;
