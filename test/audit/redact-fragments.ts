import { generateToken } from "../../workers/contract/ids.ts";

/** Strings that start, continue or end a match of some redaction rule. */
export const FRAGMENTS = [
  ...["password", "token", "secret", "Bearer ", "cookie: ", "Authorization: ", "Basic ", "--token", "[redacted]"],
  ...["=", ":", ": ", " ", '"', "'", '\\"', "\\", "\n", "&", "@", "://", ".", "-", "}", "a", "abc12345", "null"],
  ...["{", '{"', "[", "]", "=>", "%3D", "<password>", "name=", "value=", "PASSWORD '", "(pwd) VALUES (", "curl -u "],
  ...["/reset/", "Ab1cdefgh", "AUTH ", "update t set a = ?, pwd = ?", "\nparams: ", " -- params: ", ",", "secret_id="],
  ...["eyJhbGciOiJI", "PRIVATE+KEY+", "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", generateToken()],
];
