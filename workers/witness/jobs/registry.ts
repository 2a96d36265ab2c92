import type { Job } from "../core/job.ts";
import { accessJob } from "./access.ts";
import { acceptJob } from "./amend/accept.ts";
import { amendmentCountJob } from "./amend/count.ts";
import { eraseJob } from "./amend/erase.ts";
import { erasedIdsJob } from "./amend/erased-ids.ts";
import { checkpointCleanupJob, checkpointMonitorJob, checkpointRecordJob } from "./checkpoints.ts";
import { sealedCopiesJob, unsealedCopiesJob } from "./copies.ts";
import { dailyRunJob } from "./daily-run.ts";
import { futureRowsJob } from "./future.ts";
import { restoreJob } from "./restore.ts";
import { retentionJob } from "./retention/job.ts";
import { purgeJob } from "./retention/purge.ts";
import { schemaJob } from "./schema.ts";
import { sealJob } from "./seal/job.ts";
import { sinkCheckJob } from "./sink-check.ts";
import { timestampJob } from "./timestamp.ts";
import { verifyJob } from "./verify/job.ts";

/** These run first, in this order, and delete no row. The run's report is built from their results. */
export const OBSERVING_JOBS: Job[] = [
  sealJob,
  timestampJob,
  futureRowsJob,
  schemaJob,
  accessJob,
  sinkCheckJob,
  restoreJob,
  verifyJob,
  checkpointMonitorJob,
  unsealedCopiesJob,
  checkpointCleanupJob,
  sealedCopiesJob,
  retentionJob,
  checkpointRecordJob,
  dailyRunJob,
];

/** These run only in a cron run, once its report is stored, and amend or delete as that report allows. */
export const APPLYING_JOBS: Job[] = [acceptJob, eraseJob, erasedIdsJob, amendmentCountJob, purgeJob];
