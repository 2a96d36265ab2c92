import { tryOrNull } from "../../../sink/encoding/bytes.ts";
import { saveFile } from "../save-file.ts";

export const decodeText = (bytes: Uint8Array): string => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);

/** Parses the first line of a seal or report, without verifying the signature. Returns null if it is not JSON. */
export const parseNoteBody = (bytes: Uint8Array): unknown =>
  tryOrNull(() => JSON.parse(decodeText(bytes).split("\n", 1)[0] ?? ""));

export const saveObject = (key: string, bytes: Uint8Array): void =>
  saveFile(key.split("/").at(-1) || "object", [bytes]);
