-- Rows are stored in (at, id) order, which is the order of every digest and page, so a day is one
-- contiguous read. There are no CHECK constraints: SQL can switch them off, and the witness reports
-- malformed rows instead. The witness compares these two statements with workers/audit/schema.ts.
CREATE TABLE audit_log (
  id TEXT NOT NULL UNIQUE,
  at TEXT NOT NULL,
  actor TEXT NOT NULL,
  action TEXT NOT NULL,
  folder TEXT,
  target TEXT,
  occurred_at TEXT,
  via TEXT,
  detail TEXT,
  PRIMARY KEY (at, id)
) STRICT, WITHOUT ROWID;

-- Serves the whole-log integrity block, which is on every first page, for owners and for members.
CREATE INDEX audit_log_by_actor ON audit_log (actor, folder);

CREATE TABLE audit_tokens (
  hash TEXT PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  subject TEXT NOT NULL,
  role TEXT NOT NULL CHECK (role IN ('owner', 'auditor', 'member', 'writer')),
  created_at TEXT NOT NULL,
  expires_at TEXT,
  revoked_at TEXT
) STRICT, WITHOUT ROWID;

-- The nonce stands for a rule inside a cursor, where a hash of its path could be guessed.
CREATE TABLE audit_folders (
  path TEXT PRIMARY KEY,
  posture TEXT NOT NULL CHECK (posture IN ('open', 'sealed', 'private')),
  readers TEXT NOT NULL DEFAULT '[]',
  nonce TEXT NOT NULL DEFAULT (lower(hex(randomblob(12))))
) STRICT, WITHOUT ROWID;
