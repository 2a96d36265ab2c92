import { type AsnType, Constructed, ObjectIdentifier, OctetString } from "asn1js";
import {
  AlgorithmIdentifier,
  type Certificate,
  getCrypto,
  IssuerAndSerialNumber,
  id_eContentType_TSTInfo,
  id_sha1,
  id_sha256,
  id_sha384,
  id_sha512,
  type SignerInfo,
} from "pkijs";
import { canSignTimestamps, encodeDer } from "./certificate.ts";
import type { Reply } from "./reply.ts";

// pkijs's verifier needs the hashed data, and checks neither the signing-certificate attribute nor the key usage.

const ATTRIBUTES = {
  contentType: "1.2.840.113549.1.9.3",
  messageDigest: "1.2.840.113549.1.9.4",
  signingCertificate: "1.2.840.113549.1.9.16.2.12",
  signingCertificateV2: "1.2.840.113549.1.9.16.2.47",
};
const HASHES = new Map([
  [id_sha1, "SHA-1"],
  [id_sha256, "SHA-256"],
  [id_sha384, "SHA-384"],
  [id_sha512, "SHA-512"],
]);

export type SignerErrorCode = "wrong-certificate" | "bad-signature" | "not-for-timestamps";

/** Returns the certificate that signed `reply`. It does not check whether that certificate is trusted. */
export async function findSigner(reply: Reply): Promise<Certificate | SignerErrorCode> {
  // pkijs and Web Crypto throw on malformed input.
  const signer = await findSigningCertificate(reply).catch(() => null);
  if (!signer) return "wrong-certificate";
  if (!(await isSignedBy(signer, reply).catch(() => false))) return "bad-signature";
  return canSignTimestamps(signer) ? signer : "not-for-timestamps";
}

const findSignedAttribute = ({ signedAttrs }: SignerInfo, name: keyof typeof ATTRIBUTES): AsnType | undefined =>
  signedAttrs?.attributes.find(({ type }) => type === ATTRIBUTES[name])?.values[0];

const listElements = (value?: AsnType): AsnType[] => (value instanceof Constructed ? value.valueBlock.value : []);

async function isHashOf(data: Uint8Array, algorithmId: string, expectedHash?: AsnType): Promise<boolean> {
  const algorithm = HASHES.get(algorithmId);
  if (!algorithm || !(expectedHash instanceof OctetString)) return false;
  const hash = await crypto.subtle.digest(algorithm, data as Uint8Array<ArrayBuffer>);
  return new Uint8Array(hash).toHex() === expectedHash.valueBlock.valueHexView.toHex();
}

/**
 * Returns the certificate whose hash is in the signed attributes (RFC 2634 and 5035). That hash prevents the
 * substitution of another certificate for the same key.
 */
async function findSigningCertificate({ signerInfo, certificates }: Reply): Promise<Certificate | null> {
  const v2 = findSignedAttribute(signerInfo, "signingCertificateV2");
  const [ids] = listElements(v2 ?? findSignedAttribute(signerInfo, "signingCertificate"));
  const [first, second] = listElements(listElements(ids)[0]);
  const [algorithmId, hash] =
    first instanceof OctetString
      ? [v2 ? id_sha256 : id_sha1, first]
      : [new AlgorithmIdentifier({ schema: first }).algorithmId, second];
  const { sid } = signerInfo;
  for (const certificate of certificates) {
    const hasDifferentId =
      sid instanceof IssuerAndSerialNumber &&
      !(sid.issuer.isEqual(certificate.issuer) && sid.serialNumber.isEqual(certificate.serialNumber));
    if (!hasDifferentId && (await isHashOf(encodeDer(certificate), algorithmId, hash))) return certificate;
  }
  return null;
}

async function isSignedBy({ subjectPublicKeyInfo }: Certificate, { signerInfo, content }: Reply): Promise<boolean> {
  const { signedAttrs, signature, signatureAlgorithm, digestAlgorithm } = signerInfo;
  const { algorithmId } = digestAlgorithm;
  const contentType = findSignedAttribute(signerInfo, "contentType");
  if (!signedAttrs || algorithmId === id_sha1) return false;
  if (!(contentType instanceof ObjectIdentifier) || contentType.getValue() !== id_eContentType_TSTInfo) return false;
  if (!(await isHashOf(content, algorithmId, findSignedAttribute(signerInfo, "messageDigest")))) return false;
  return getCrypto(true).verifyWithPublicKey(
    signedAttrs.encodedValue,
    signature,
    subjectPublicKeyInfo,
    signatureAlgorithm,
    HASHES.get(algorithmId),
  );
}
