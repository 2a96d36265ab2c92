-- A token is accepted only if this column holds the MAC of its row, under a key derived from the API Worker's
-- secret API_SECRET. It is NULL once the token is revoked, and until a token from before this migration is adopted.
ALTER TABLE audit_tokens ADD COLUMN mac TEXT;
