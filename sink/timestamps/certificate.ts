import type { BitString } from "asn1js";
import {
  type BasicConstraints,
  type Certificate,
  type Extension,
  type ExtKeyUsage,
  id_BasicConstraints,
  id_CertificatePolicies,
  id_ExtKeyUsage,
  id_KeyUsage,
  id_SubjectAltName,
} from "pkijs";

// Checks the validity period and the permitted uses of an X.509 certificate.

const TIME_STAMPING = "1.3.6.1.5.5.7.3.8";
const ANY_PURPOSE = "2.5.29.37.0";
/** Masks for the first byte of the key usage. `signs` is digitalSignature or nonRepudiation. */
const KEY_USAGE = { signs: 0xc0, signsCertificates: 0x04 };
const SUPPORTED_EXTENSIONS = [
  id_BasicConstraints,
  id_KeyUsage,
  id_ExtKeyUsage,
  id_CertificatePolicies,
  id_SubjectAltName,
];

const findExtension = ({ extensions }: Certificate, id: string): Extension | undefined =>
  extensions?.find(({ extnID }) => extnID === id);

export const encodeDer = (certificate: Certificate): Uint8Array => new Uint8Array(certificate.toSchema().toBER());

/** Whether `time` is in the validity period, and every critical extension is one that this code supports. */
export const isUsableAt = ({ notBefore, notAfter, extensions = [] }: Certificate, time: Date): boolean =>
  notBefore.value <= time &&
  time <= notAfter.value &&
  extensions.every(({ critical, extnID }) => !critical || SUPPORTED_EXTENSIONS.includes(extnID));

/** RFC 3161, section 2.3: time-stamping is its only purpose, and is marked critical. */
export function canSignTimestamps(certificate: Certificate): boolean {
  const isCritical = findExtension(certificate, id_ExtKeyUsage)?.critical === true;
  return (
    isCritical && listKeyPurposes(certificate)?.join() === TIME_STAMPING && allowsKeyUsage(certificate, KEY_USAGE.signs)
  );
}

/** Whether `certificate` may be a CA of a time-stamping certificate, with `issuersBelow` CAs between them. */
export function canIssueCertificates(certificate: Certificate, issuersBelow: number): boolean {
  const constraints: BasicConstraints | undefined = findExtension(certificate, id_BasicConstraints)?.parsedValue;
  const maxPathLength = constraints?.pathLenConstraint;
  const purposes = listKeyPurposes(certificate) ?? [ANY_PURPOSE];
  return (
    constraints?.cA === true &&
    (typeof maxPathLength !== "number" || issuersBelow <= maxPathLength) &&
    purposes.some((purpose) => purpose === TIME_STAMPING || purpose === ANY_PURPOSE) &&
    allowsKeyUsage(certificate, KEY_USAGE.signsCertificates)
  );
}

/** Returns the extended key usages, or undefined if the certificate does not restrict them. */
function listKeyPurposes(certificate: Certificate): string[] | undefined {
  const extension = findExtension(certificate, id_ExtKeyUsage);
  return extension && ((extension.parsedValue as ExtKeyUsage | undefined)?.keyPurposes ?? []);
}

function allowsKeyUsage(certificate: Certificate, usage: number): boolean {
  const extension = findExtension(certificate, id_KeyUsage);
  const bits = (extension?.parsedValue as BitString | undefined)?.valueBlock?.valueHexView?.[0] ?? 0;
  return !extension || (bits & usage) !== 0;
}
