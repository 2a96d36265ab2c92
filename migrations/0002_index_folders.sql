-- Finds a tenant's rows without reading the others', and counts a member's whole log in groups.
-- Each index has a migration of its own, since D1 gives one migration 30 seconds.
CREATE INDEX audit_log_by_folder ON audit_log (folder, actor);
