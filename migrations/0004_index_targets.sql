-- A record's history, in time order. An event with no target writes nothing here.
CREATE INDEX audit_log_by_target ON audit_log (target) WHERE target IS NOT NULL;
