/** The values of `--jurisdiction`, which both D1 and R2 support. */
export const JURISDICTIONS = ["eu", "us"];
