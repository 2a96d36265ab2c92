import type { ButtonHTMLAttributes, JSX } from "preact";

type Props = Omit<ButtonHTMLAttributes<HTMLButtonElement>, "onClick"> & { onClick(): void };

/** Ignores the second click of a double click, which would save a second file or cancel the action just started. */
export function SingleClickButton({ onClick, ...attributes }: Props): JSX.Element {
  return <button type="button" {...attributes} onClick={({ detail: clickCount }) => clickCount <= 1 && onClick()} />;
}
