import type { Binding, WorkerState } from "./account.ts";

/** "deployed" is the versions that serve traffic. "deployed-and-latest" adds the one that an upload inherits from. */
export type VersionScope = "deployed" | "deployed-and-latest";

/** Returns the bindings of each version in `scope`, the most used version's first. Null if there is no such version. */
export function collectBindings(worker: WorkerState | null, scope: VersionScope): Binding[] | null {
  const versions = [...(worker?.deployedVersions ?? [])];
  if (scope === "deployed-and-latest" && worker?.latestVersion) versions.push(worker.latestVersion);
  return versions.length > 0 ? versions.flatMap(({ bindings }) => bindings) : null;
}

/** Returns the names of the deployed secrets that the latest version lacks, which an upload would remove. */
export function findUninheritedSecrets(worker: WorkerState | null): string[] {
  const listSecretNames = (bindings?: Binding[] | null): Set<string> =>
    new Set(bindings?.filter(({ type }) => type.startsWith("secret_")).map(({ name }) => name));
  const deployedNames = listSecretNames(collectBindings(worker, "deployed"));
  return [...deployedNames.difference(listSecretNames(worker?.latestVersion?.bindings))];
}

export const findBinding = (bindings: Binding[] | null, name: string): Binding | undefined =>
  bindings?.find((binding) => binding.name === name);

export function getBoundDatabaseId(bindings: Binding[] | null): string | undefined {
  const binding = findBinding(bindings, "DB");
  return binding?.database_id ?? binding?.id;
}
