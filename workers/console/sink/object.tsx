import type { JSX } from "preact";
import { parseSealKey } from "../../../sink/documents/object-keys.ts";
import { stringifyJson } from "../../client/client.ts";
import { SingleClickButton } from "../components/button.tsx";
import { AsyncContent, EmptyState } from "../components/feedback.tsx";
import { LinkButton } from "../components/lists.tsx";
import { Card, Page } from "../components/page.tsx";
import { Untrusted } from "../components/untrusted.tsx";
import { formatByteSize } from "../format.ts";
import { useLoad } from "../load.ts";
import { buildDayHref, buildHref, type Route } from "../route.ts";
import { decodeText, parseNoteBody, saveObject } from "./contents.ts";
import { describeKey } from "./page.tsx";

const PREVIEW_MAX_BYTES = 50_000;

export function ObjectPage({ objectKey: key, params }: { objectKey: string } & Pick<Route, "params">): JSX.Element {
  const load = useLoad((client) => client.sinkObject(key));
  const day = parseSealKey(key);
  const listParams = params.from
    ? { prefix: params.prefix, cursor: params.cursor }
    : { prefix: key.slice(0, key.indexOf("/") + 1) };
  const links = (
    <div class="actions">
      <LinkButton to={buildHref("/sink", listParams)}>Back to the list</LinkButton>
      {day && <LinkButton to={buildDayHref(day)}>The day's verdict</LinkButton>}
    </div>
  );
  return (
    <Page title={describeKey(key)} aside={links}>
      <AsyncContent load={load} label="the object">
        {(bytes) =>
          bytes ? (
            <Contents objectKey={key} bytes={bytes} />
          ) : (
            <div class="card">
              <EmptyState title="The sink has no such object.">
                Look for <Untrusted text={key} as="path" /> in your mirror, or <a href="#/sink">list what is here</a>.
              </EmptyState>
            </div>
          )
        }
      </AsyncContent>
    </Page>
  );
}

function Contents({ objectKey: key, bytes }: { objectKey: string; bytes: Uint8Array }): JSX.Element {
  const isTruncated = bytes.length > PREVIEW_MAX_BYTES;
  const body = key.endsWith(".note") && !isTruncated ? parseNoteBody(bytes) : null;
  const downloadButton = (
    <SingleClickButton class="primary" onClick={() => saveObject(key, bytes)}>
      Download
    </SingleClickButton>
  );
  return (
    <>
      <Card title="As stored" aside={downloadButton}>
        <p class="hint">
          <code>
            <Untrusted text={key} as="path" />
          </code>{" "}
          holds {formatByteSize(bytes.length)}.
          {isTruncated && ` Only the first ${formatByteSize(PREVIEW_MAX_BYTES)} are shown; download it for the rest.`}
        </p>
        <pre class="bytes">
          <Untrusted text={decodeText(bytes.subarray(0, PREVIEW_MAX_BYTES))} as="quoting" />
        </pre>
      </Card>
      {body !== null && (
        <Card title="Formatted" aside={<p class="hint">This page does not check the signature.</p>}>
          <pre>
            <Untrusted text={stringifyJson(body, 2)} as="quoting" />
          </pre>
        </Card>
      )}
    </>
  );
}
