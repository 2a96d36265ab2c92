import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { replaceLocation } from "../route.ts";

export function useTitle(title: string): void {
  useLayoutEffect(() => {
    document.title = `${title} · signpost-audit`;
  }, [title]);
}

interface Props {
  title: string;
  /** Content beside the heading. */
  aside?: ComponentChildren;
  children: ComponentChildren;
}

/** Focuses the heading and scrolls to the top on mount, like a full page load. */
export function Page({ title, aside, isTitleHidden, children }: Props & { isTitleHidden?: boolean }): JSX.Element {
  const heading = useRef<HTMLHeadingElement>(null);
  useTitle(title);
  useLayoutEffect(() => {
    heading.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, []);
  return (
    <>
      <div class={isTitleHidden ? "visually-hidden" : "heading"}>
        <h1 ref={heading} tabIndex={-1}>
          {title}
        </h1>
        {aside}
      </div>
      {children}
    </>
  );
}

export function Card({ title, aside, children }: Props): JSX.Element {
  const id = useId();
  return (
    <section class="card" aria-labelledby={id}>
      <div class="heading">
        <h2 id={id}>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

export function Fact({ name, children }: { name: string; children: ComponentChildren }): JSX.Element {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

export function Brand(): JSX.Element {
  return (
    <p class="brand">
      <img src="/icon.svg" alt="" width="26" height="26" />
      signpost-audit
    </p>
  );
}

export function Redirect({ to }: { to: string }): JSX.Element {
  useLayoutEffect(() => replaceLocation(to), [to]);
  return <p class="visually-hidden">Opening…</p>;
}
