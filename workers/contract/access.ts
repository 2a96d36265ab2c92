import * as z from "zod/mini";
import { fitsBytes } from "../../sink/encoding/line.ts";
import { createEnumField, FolderPath, Name, OBJECT_TYPE_ERROR, Time } from "./fields.ts";
import { READERS_MAX, READERS_MAX_BYTES } from "./limits.ts";

// Schemas for access control: tokens and folder rules.

export const ROLES = ["owner", "auditor", "member", "writer"] as const;
export type Role = (typeof ROLES)[number];

const POSTURES = ["open", "sealed", "private"] as const;
export type Posture = (typeof POSTURES)[number];

/** A member reads the rows with no folder whose actor is their subject, so these would expose the log's own rows. */
export const RESERVED_SUBJECTS = ["owner", "witness", "[redacted]"];

export const CallerSchema = z.object({ subject: z.string(), role: z.enum(ROLES), tokenId: z.string() });
export type Caller = z.infer<typeof CallerSchema>;

export const NewTokenSchema = z.strictObject(
  {
    subject: Name.check(
      z.refine((subject) => !RESERVED_SUBJECTS.includes(subject), "is reserved; choose another name"),
    ),
    role: createEnumField(ROLES),
    expiresAt: z.nullish(
      Time.check(z.refine((time) => Date.parse(time) > Date.now(), "is in the past; give a future time, or omit it")),
    ),
  },
  OBJECT_TYPE_ERROR,
);
export type NewToken = z.input<typeof NewTokenSchema>;

export const IssuedTokenSchema = z.object({ id: z.string(), token: z.string() });
export type IssuedToken = z.infer<typeof IssuedTokenSchema>;

const TokenSchema = z.object({
  id: z.string(),
  subject: z.string(),
  role: z.enum(ROLES),
  createdAt: z.string(),
  expiresAt: z.nullable(z.string()),
  revokedAt: z.nullable(z.string()),
  isAuthenticated: z.boolean().check(z.meta({ description: "False if the row has no valid MAC, so it is rejected." })),
});
export type Token = z.infer<typeof TokenSchema>;
export const TokensSchema = z.object({ tokens: z.array(TokenSchema) });

export const RevokeAllQuerySchema = z.strictObject({
  all: z.literal("true", "must be true, which revokes every token; to revoke one, put its id in the path"),
});
export const RevokedSchema = z.object({ revoked: z.int() });

export const FolderRuleSchema = z.strictObject(
  {
    path: FolderPath,
    posture: createEnumField(POSTURES),
    readers: z
      ._default(
        z.array(Name, "must be a list of subjects").check(
          z.maxLength(READERS_MAX, `must list at most ${READERS_MAX} subjects`),
          z.refine(
            (readers) => fitsBytes(JSON.stringify(readers), READERS_MAX_BYTES),
            `must be at most ${READERS_MAX_BYTES} bytes in all`,
          ),
        ),
        [],
      )
      .check(z.meta({ description: "The members who may read a sealed folder." })),
  },
  OBJECT_TYPE_ERROR,
);
export type NewFolderRule = z.input<typeof FolderRuleSchema>;
export type FolderRule = z.output<typeof FolderRuleSchema>;
export const FoldersSchema = z.object({ folders: z.array(FolderRuleSchema) });
export const FolderQuerySchema = z.strictObject({ path: FolderPath });
