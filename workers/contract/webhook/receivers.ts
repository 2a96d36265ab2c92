export interface Message {
  /** `deploy` sends "test", which a monitor must count as neither a success nor a failure. */
  status: "ok" | "alert" | "test";
  /** The head seal's day and hash. */
  day: string | null;
  seal: string | null;
  text: string;
}

export interface Delivery {
  url: string;
  body: object;
  /** For a receiver that returns 200 for a dropped post: maps each such response body to an error status. */
  errorStatuses?: Map<string, number>;
}

const DISCORD_MAX_CHARACTERS = 2000;
const UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
/** A check is identified by its UUID, or by a ping key and a slug. The rest of the path is a signal, such as /fail. */
const HEALTHCHECKS_HOSTED = new RegExp(`^(?:/ping)?/(?:${UUID}|[^/]+/[^/]+)`, "i");
const HEALTHCHECKS_SELF_HOSTED = new RegExp(`^.*/ping/${UUID}(?=/|$)`, "i");
const HEALTHCHECKS_SIGNALS = { ok: "", alert: "/fail", test: "/log" };
const HEALTHCHECKS_ERROR_STATUSES = new Map([
  ["OK (not found)", 404],
  ["OK (rate limited)", 429],
]);

const hasDomain = ({ hostname }: URL, ...domains: string[]): boolean =>
  domains.some((domain) => `.${hostname}`.endsWith(`.${domain}`));

/** Returns the path of the healthchecks.io check that `url` pings, if any. */
function findCheckPath(url: URL): string | undefined {
  const isHosted = hasDomain(url, "hc-ping.com", "hchk.io", "healthchecks.io");
  return (isHosted ? HEALTHCHECKS_HOSTED : HEALTHCHECKS_SELF_HOSTED).exec(url.pathname)?.[0];
}

/** Whether the receiver distinguishes an alert from a heartbeat, so that a heartbeat URL can also receive alerts. */
export const distinguishesAlerts = (url: string): boolean => findCheckPath(new URL(url)) !== undefined;

/** Returns the URL and body for a message, in the format of the receiver that `url` identifies. */
export function createDelivery(url: string, { status, day, seal, text }: Message): Delivery {
  const body = { status, day, seal, text };
  const target = new URL(url);
  const checkPath = findCheckPath(target);
  if (checkPath !== undefined) {
    target.pathname = `${checkPath}${HEALTHCHECKS_SIGNALS[status]}`;
    return { url: target.href, body, errorStatuses: HEALTHCHECKS_ERROR_STATUSES };
  }
  const isDiscord = hasDomain(target, "discord.com", "discordapp.com");
  if (hasDomain(target, "slack.com", "slack-gov.com") || (isDiscord && /\/slack\/?$/.test(target.pathname)))
    return { url, body: { ...body, text: escapeSlackText(text) } };
  if (isDiscord) return { url, body: createDiscordBody(text) };
  // A custom Power Automate flow has the same hosts as a Teams webhook, and may read the plain fields.
  if (hasDomain(target, "logic.azure.com", "logic.azure.us", "api.powerplatform.com", "webhook.office.com"))
    return { url, body: { ...body, ...createTeamsBody(text) } };
  return { url, body };
}

/** Slack reads <…> as a link or a mention. */
const escapeSlackText = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Discord rejects a long message. The middle is removed, since the text ends with the head seal. */
function createDiscordBody(text: string): object {
  const half = DISCORD_MAX_CHARACTERS / 2 - 1;
  const content = text.length > DISCORD_MAX_CHARACTERS ? `${text.slice(0, half)}…${text.slice(-half)}` : text;
  return { content: content.toWellFormed(), allowed_mentions: { parse: [] } };
}

const createTeamsBody = (text: string): object => ({
  type: "message",
  attachments: [
    {
      contentType: "application/vnd.microsoft.card.adaptive",
      content: { type: "AdaptiveCard", version: "1.2", body: [{ type: "TextBlock", text, wrap: true }] },
    },
  ],
});
