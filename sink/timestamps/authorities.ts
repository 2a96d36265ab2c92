import { Certificate } from "pkijs";
import { parseCanonicalBase64, tryOrNull } from "../encoding/bytes.ts";
import { canIssueCertificates, isUsableAt } from "./certificate.ts";

/** The trusted certificates: usually roots, but an intermediate or a signer's certificate is accepted. */
export type Authorities = Certificate[];

/** Its message is a predicate, to be prefixed with the file name. */
export class AuthoritiesError extends Error {}

const PEM_BLOCK = /-----BEGIN (?:X509 )?CERTIFICATE-----([^-]*)(-----END )?/g;

/** Parses a PEM bundle, ignoring any text between its certificates. */
export function parseAuthorities(pem: string): Authorities {
  const certificates = [...pem.matchAll(PEM_BLOCK)].map(([, body = "", end], index) => {
    const der = end && parseCanonicalBase64(body.replace(/\s/g, ""));
    const certificate = der && tryOrNull(() => Certificate.fromBER(der as Uint8Array<ArrayBuffer>));
    if (!certificate) throw new AuthoritiesError(`is truncated or corrupt at certificate ${index + 1}`);
    return certificate;
  });
  if (certificates.length > 0) return certificates;
  throw new AuthoritiesError(
    'has no "-----BEGIN CERTIFICATE-----" line in UTF-8. `openssl x509 -inform DER -in FILE` converts a binary certificate',
  );
}

/**
 * Whether a certification path leads from `signer` to an authority, through certificates that were all valid at `time`.
 * Revocation is not checked. pkijs's path search does not terminate if two certificates issue each other.
 */
export async function hasTrustedPath(
  signer: Certificate,
  { intermediates, authorities, time }: { intermediates: Certificate[]; authorities: Authorities; time: Date },
): Promise<boolean> {
  const trusted = new Set(authorities.map(({ tbsView }) => tbsView.toBase64()));
  const unvisited = new Set([...authorities, ...intermediates].filter((certificate) => isUsableAt(certificate, time)));
  // Breadth-first search, so that each certificate is visited once, by its shortest path.
  const queue = isUsableAt(signer, time) ? [{ certificate: signer, issuerCount: 0 }] : [];
  for (const { certificate, issuerCount } of queue) {
    if (trusted.has(certificate.tbsView.toBase64())) return true;
    for (const issuer of unvisited) {
      // A version 1 root has no extensions, so it cannot declare that it is a CA.
      const isCa = canIssueCertificates(issuer, issuerCount) || (!issuer.extensions && authorities.includes(issuer));
      if (!isCa || !(await isIssuedBy(issuer, certificate).catch(() => false))) continue;
      unvisited.delete(issuer);
      queue.push({ certificate: issuer, issuerCount: issuerCount + 1 });
    }
  }
  return false;
}

const isIssuedBy = async (issuer: Certificate, certificate: Certificate): Promise<boolean> =>
  certificate.issuer.isEqual(issuer.subject) && certificate.verify(issuer);
