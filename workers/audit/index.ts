// The library, for a host Worker that shares the database.

export { AUDIT_DIGEST_MAX_ROWS } from "../../sink/encoding/line.ts";
export type { FolderRule, NewFolderRule, Posture } from "../contract/access.ts";
export { AuditError, ERROR_STATUS, type ErrorCode } from "../contract/errors.ts";
export type { AuditEvent } from "../contract/events.ts";
export type {
  AuditPage,
  AuditQuery,
  AuditRow,
  Counts,
  CountsQuery,
  Digest,
  ExportQuery,
  Filters,
  Integrity,
  RowsQuery,
} from "../contract/reads.ts";
export {
  type FolderRuleOptions,
  listFolderRules,
  prepareFolderRule,
  prepareFolderRuleRemoval,
} from "./access/folders.ts";
export { countAudit } from "./query/counts.ts";
export { auditDigest } from "./query/digest.ts";
export { exportAudit, exportResponse } from "./query/export.ts";
export { auditIntegrity } from "./query/integrity.ts";
export { listAudit, listAuditRows } from "./query/list.ts";
export type { WindowInput } from "./query/window.ts";
export { ceilingForPerson, narrowScope, type ReadScope, scopeForMember } from "./read-scope.ts";
export type { DetailOptions } from "./write/detail.ts";
export { type RequestDetail, requestDetail } from "./write/request-detail.ts";
export { type AuditRowOptions, prepareAuditRow } from "./write/rows.ts";
