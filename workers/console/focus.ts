const FOCUS_HISTORY_LENGTH = 8;

/**
 * When the focused element is removed, such as Cancel after a click, the browser moves the focus to the body. This
 * moves it to the most recently focused element that is still connected.
 */
export function restoreFocusOnRemoval(root: HTMLElement): void {
  let focusHistory: HTMLElement[] = [];
  root.addEventListener("focusin", ({ target }) => {
    focusHistory = [...focusHistory.slice(-FOCUS_HISTORY_LENGTH), target as HTMLElement];
  });
  new MutationObserver(() => {
    if (document.activeElement !== document.body || focusHistory.at(-1)?.isConnected !== false) return;
    (focusHistory.findLast(({ isConnected }) => isConnected) ?? root.querySelector("h1"))?.focus({
      preventScroll: true,
    });
  }).observe(root, { childList: true, subtree: true });
}
