import type { Command } from "commander";
import { collectValues, withConnection } from "./options.ts";

export function addAccessCommands(program: Command): void {
  addTokenCommands(program.command("token").description("create, list, revoke and adopt tokens"));
  addFolderCommands(program.command("folder").description("list, set and remove the rules for who reads which folder"));
}

function addTokenCommands(token: Command): void {
  const load = () => import("../access/token.ts");
  withConnection(token.command("create"))
    .description("issue a token and print it, this once")
    .argument("<subject>", "the person or program that it is for")
    .requiredOption("--role <role>", "owner, auditor, member or writer")
    .option("--expires <time>", "a UTC date, an RFC 3339 time, or a lifetime such as 90d (default: never)")
    .option("--json", "print the id and the token as JSON")
    .action(async (subject, options) => (await load()).createToken(subject, options));
  withConnection(token.command("list"))
    .description("list tokens, without their secrets")
    .option("--json", "print JSON")
    .action(async (options) => (await load()).listTokens(options));
  withConnection(token.command("revoke"))
    .description("revoke one token, or all")
    .argument("[id]", "the token's id, which starts with tok_")
    .option("--all", "revoke every issued token")
    .action(async (id, options) => (await load()).revokeToken(id, options));
  withConnection(token.command("adopt"))
    .description("with OWNER_TOKEN, authenticate tokens that were issued before the present API_SECRET")
    .argument("[ids...]", "the tokens' ids (default: all that are not authenticated)")
    .option("--yes", "do not ask")
    .action(async (ids, options) => (await import("../access/adopt.ts")).adoptTokens(ids, options));
}

function addFolderCommands(folder: Command): void {
  const load = () => import("../access/folder.ts");
  withConnection(folder.command("list"))
    .description("list the rules")
    .option("--json", "print JSON")
    .action(async (options) => (await load()).listFolders(options));
  withConnection(folder.command("set"))
    .description("set the rule of a folder and its subfolders, replacing the one it has")
    .argument("<path>", "such as hr/pay")
    .argument("<posture>", "open to all members, sealed to its readers, or private to owners and auditors")
    .option("--reader <subject>", "a member who may read a sealed folder; repeat it for each", collectValues)
    .action(async (path, posture, options) => (await load()).setFolder(path, posture, options));
  withConnection(folder.command("remove"))
    .description("remove a folder's rule")
    .argument("<path>", "such as hr/pay")
    .action(async (path, options) => (await load()).removeFolder(path, options));
}
