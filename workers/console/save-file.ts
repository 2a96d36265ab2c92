const REVOKE_AFTER_MS = 60_000;

/** Saves `chunks` as a download. A plain link to the API could not send the token. */
export function saveFile(name: string, chunks: (Blob | Uint8Array)[]): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(chunks as BlobPart[], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), REVOKE_AFTER_MS);
}
