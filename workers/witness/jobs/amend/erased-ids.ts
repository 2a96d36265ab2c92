import sql from "sql-template-tag";
import { countErasedRows } from "../../../../sink/documents/amendment.ts";
import { formatAmendmentKey } from "../../../../sink/documents/object-keys.ts";
import { readAmendments } from "../../../../sink/trust/amendments.ts";
import type { Change } from "../../../audit/write/commit-service.ts";
import { countErasedIdsByDay, insertErasedIds } from "../../../audit/write/erased-ids.ts";
import { defineJob } from "../../core/job.ts";
import { createCommitService } from "../../core/services.ts";
import { verifyJob } from "../verify/job.ts";
import { listCheckedAmendments } from "./writer.ts";

const MAX_BATCH = { amendments: 40, ids: 10_000 };

/** Refills `audit_erased` for the checked days on which it has fewer ids than the amendments name, as after a restore. */
export const erasedIdsJob = defineJob({
  dependencies: { verification: verifyJob },
  budgetShare: 0.95,

  async run(context, _state, { verification }) {
    const erasures = listCheckedAmendments(verification?.checks).filter(({ erasure }) => erasure);
    if (erasures.length === 0) return {};
    const storedCounts = await countErasedIdsByDay(context.db);
    const keys = [...Map.groupBy(erasures, ({ day }) => day)].flatMap(([day, amendments]) =>
      (storedCounts.get(day) ?? 0) < countErasedRows(amendments) ? amendments.map(formatAmendmentKey) : [],
    );
    const commits = createCommitService(context);
    let [batch, idCount]: [Change[], number] = [[], 0];
    for await (const { amendment } of readAmendments(context.chain, keys)) {
      if (!amendment?.body.erasure) continue;
      const { day, erasure } = amendment.body;
      const event = { action: "audit.erased_ids", target: day, detail: { order: erasure.order } };
      batch.push(
        ...insertErasedIds(day, erasure.rows).map((statement) => ({ statement, event, postcondition: sql`true` })),
      );
      idCount += erasure.rows.length;
      if (batch.length < MAX_BATCH.amendments && idCount < MAX_BATCH.ids) continue;
      await commits.commit(...batch);
      if (context.isOverBudget()) return {};
      [batch, idCount] = [[], 0];
    }
    if (batch.length > 0) await commits.commit(...batch);
    return {};
  },
});
