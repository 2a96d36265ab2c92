// The one Node module that the Workers use. Node's own types would clash with the Workers'.
declare module "node:zlib" {
  type Options = { level?: number; chunkSize?: number; maxOutputLength?: number };
  export function gzipSync(bytes: Uint8Array, options: Options): Uint8Array;
  export function gunzipSync(bytes: Uint8Array, options: Options): Uint8Array;
}
