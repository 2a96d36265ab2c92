import { expect, test } from "vitest";
import { generateKey, parseSigningKey, parseVerifierKey } from "../../sink/encoding/keys.ts";
import { openNote, signNote } from "../../sink/encoding/note.ts";

// The example in the C2SP signed-note specification.
const KEY = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k";
const TEXT = "This is an example message.\n";
const SIGNATURE = "Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=";
const LINE = `— example.com/foo ${SIGNATURE}\n`;
const NOTE = `${TEXT}\n${LINE}`;

const openWithKey = async (note, key = KEY) => openNote(Buffer.from(note), [await parseVerifierKey(key)]);

test("the specification's example verifies", async () => {
  expect(await openWithKey(NOTE)).toMatchObject({ text: TEXT, signer: { name: "example.com/foo", text: KEY } });
});

test("no byte of a note can be changed", async () => {
  for (let index = 0; index < Buffer.byteLength(NOTE); index++) {
    const changed = Buffer.from(NOTE);
    changed[index] ^= 1;
    expect(await openWithKey(changed), `byte ${index}`).toHaveProperty("errorCode");
  }
});

test.each([
  ["no signature", TEXT, "not_a_note"],
  ["an empty signature block", `${TEXT}\n`, "not_a_note"],
  ["no final newline", NOTE.slice(0, -1), "not_a_note"],
  ["Windows line ends", NOTE.replaceAll("\n", "\r\n"), "not_a_note"],
  ["too many signatures", NOTE + LINE.repeat(100), "not_a_note"],
  ["another signer's name", NOTE.replace("foo", "bar"), "unknown_key"],
  ["text added before it", `More.\n${NOTE}`, "bad_signature"],
  ["a false second signature by the same key", NOTE + LINE.replace("srV1", "srV2"), "bad_signature"],
])("a note with %s is rejected", async (_, note, errorCode) => {
  expect(await openWithKey(note)).toEqual({ errorCode });
});

test("a co-signed note opens under either key", async () => {
  const { privateKey, publicKey } = await generateKey("example.com/bar");
  const note = Buffer.from(await signNote(TEXT, await parseSigningKey(privateKey))) + LINE;
  expect(await openWithKey(note)).toMatchObject({ signer: { text: KEY } });
  expect(await openWithKey(note, publicKey)).toMatchObject({ signer: { text: publicKey } });
});

test("a damaged or mistaken key is rejected without being repeated", async () => {
  const { privateKey } = await generateKey("example.com/bar");
  await expect(parseVerifierKey(privateKey)).rejects.toThrow(/^this is a private key; give the public one$/);
  await expect(parseVerifierKey(KEY.replace("foo", "bar"))).rejects.toThrow("id does not match");
  await expect(parseVerifierKey(KEY.slice(0, -4))).rejects.toThrow("a key has the form");
  await expect(parseSigningKey(KEY)).rejects.toThrow("PRIVATE+KEY+");
});
