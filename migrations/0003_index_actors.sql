-- An index ends in the table's key, (at, id). With no column between, an actor's rows are in time order.
DROP INDEX IF EXISTS audit_log_by_actor;
CREATE INDEX audit_log_by_actor ON audit_log (actor);
