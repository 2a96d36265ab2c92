import type { JSX, RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { refreshPage } from "../load.ts";
import { navigate } from "../route.ts";
import { buildLogHref, getRecentWindowStart } from "./links.ts";
import { DETAIL_PREFIX, FILTER_LABELS, getWindow, isFiltered, type LogView, parseView, toRouteParams } from "./view.ts";

const PRESET_DAY_COUNTS = { Today: 1, "7 days": 7, "30 days": 30, "All time": null };
const UTC_TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)?(?: UTC|Z)?$/;
const REPEATABLE_FIELDS = ["actor", "action", "target", "detail"];

/** Converts `input` to ISO 8601. The fields are labelled UTC, so the offset and the seconds are optional. */
function normalizeTimeInput(input: string): string {
  return input.trim().replace(UTC_TIME, (_, day, minute, second = ":00") => `${day}T${minute}${second}Z`);
}

function toQueryParameter(name: string, input: string): [string, string] {
  if (name !== "detail" || input === "")
    return [name, name === "since" || name === "until" ? normalizeTimeInput(input) : input];
  const [path = "", ...value] = input.split("=");
  return [`${DETAIL_PREFIX}${path.trim()}`, value.join("=")];
}

/** Navigates to the form's view merged with `changes`, and returns that view. Returns null if a field is invalid. */
export type ApplyFilters = (changes?: Partial<LogView>) => LogView | null;

/** Every control that uses the view applies the form first, so that unsubmitted input is not lost. */
export function createApplyFilters(form: RefObject<HTMLFormElement | null>, view: LogView): ApplyFilters {
  return (changes = {}) => {
    if (!form.current?.reportValidity()) return null;
    const input = [...new FormData(form.current)].map(([name, value]) => toQueryParameter(name, String(value)));
    const next = { ...parseView(new URLSearchParams(input)), order: view.order, ...changes };
    const [currentKey, nextKey] = [view, next].map((candidate) =>
      buildLogHref(toRouteParams(candidate)).split(/[?&]/).sort().join(),
    );
    if (currentKey !== nextKey) navigate(buildLogHref(toRouteParams(next)));
    else refreshPage();
    return next;
  };
}

/** Returns the props of a link to `view` merged with `changes`. An unmodified click also applies the form. */
export function getViewLinkProps(view: LogView, apply: ApplyFilters, changes: Partial<LogView>) {
  function onClick(event: MouseEvent): void {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    apply(changes);
  }
  return { href: buildLogHref(toRouteParams({ ...view, ...changes })), onClick };
}

export function WindowPresets({ view, apply }: { view: LogView; apply: ApplyFilters }): JSX.Element {
  return (
    <nav class="segments" aria-label="Quick windows">
      {Object.entries(PRESET_DAY_COUNTS).map(([name, days]) => {
        const since = days === null ? undefined : getRecentWindowStart(days);
        const isCurrent = since === view.since && view.until === undefined;
        return (
          <a key={name} {...getViewLinkProps(view, apply, { since, until: undefined })} aria-current={isCurrent}>
            {name}
          </a>
        );
      })}
    </nav>
  );
}

interface Props {
  form: RefObject<HTMLFormElement | null>;
  view: LogView;
  /** The name of the field that the server rejected. */
  invalidField: string | undefined;
  apply: ApplyFilters;
}

export function FilterForm({ form, view, invalidField, apply }: Props): JSX.Element {
  const [isExpanded, setExpanded] = useState(false);
  const [addedFields, setAddedFields] = useState<string[]>([]);
  useLayoutEffect(() => {
    form.current?.reset();
    setAddedFields([]);
  }, [buildLogHref(toRouteParams(view))]);
  useLayoutEffect(() => {
    [...(form.current?.querySelectorAll<HTMLElement>(`[name="${addedFields.at(-1)}"]`) ?? [])].at(-1)?.focus();
  }, [addedFields]);

  function renderField(name: string, label: string, values: string[], inputProps: object = {}): JSX.Element {
    const inputCount = Math.max(1, values.length) + addedFields.filter((other) => other === name).length;
    const isShown = isExpanded || values.length > 0 || name === "search";
    return (
      <div key={name} class={isShown ? "field" : "field collapsed"}>
        <label for={`${name}-0`}>{label}</label>
        {REPEATABLE_FIELDS.includes(name) && (
          <button type="button" class="text-button" onClick={() => setAddedFields([...addedFields, name])}>
            + {name === "detail" ? "and" : "or"}
            <span class="visually-hidden"> another {name}</span>
          </button>
        )}
        {Array.from({ length: inputCount }, (_, index) => (
          <input
            key={index}
            id={`${name}-${index}`}
            name={name}
            defaultValue={values[index] ?? ""}
            aria-label={index > 0 ? `${label} ${index + 1}` : undefined}
            aria-invalid={name === invalidField?.split(".")[0]}
            autocomplete="off"
            autocapitalize="off"
            spellcheck={false}
            {...inputProps}
          />
        ))}
      </div>
    );
  }
  const details = Object.entries(view.filters).flatMap(([name, values]) =>
    name.startsWith(DETAIL_PREFIX) ? values.map((value) => `${name.slice(DETAIL_PREFIX.length)}=${value}`) : [],
  );
  const timeProps = { placeholder: "YYYY-MM-DD hh:mm" };
  const detailProps = {
    placeholder: "path=value",
    pattern: "[^=]+=.*",
    title: "A path and a value, such as request.id=7",
  };
  const handleSubmit = (event: Event): void => {
    event.preventDefault();
    apply();
  };
  return (
    <form ref={form} class="card filters" aria-label="Window and filters" onSubmit={handleSubmit}>
      {renderField("since", "Since (UTC)", [view.since ?? ""], timeProps)}
      {renderField("until", "Until (UTC, excluded)", [view.until ?? ""], timeProps)}
      {Object.entries(FILTER_LABELS).map(([name, label]) => renderField(name, label, view.filters[name] ?? []))}
      {renderField("detail", "Detail", details, detailProps)}
      <div class="actions">
        <button type="submit" class="primary">
          Apply
        </button>
        <button type="button" class="mobile-only" aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
          Filters
        </button>
        {isFiltered(view) && <a href={buildLogHref({ ...getWindow(view), order: view.order })}>Clear filters</a>}
      </div>
    </form>
  );
}
