import { render } from "preact";
import { App } from "./app.tsx";
import { restoreFocusOnRemoval } from "./focus.ts";
import { installRefreshListeners } from "./load.ts";
import { readStoredToken, takeLinkToken } from "./session.ts";

const root = document.getElementById("console") as HTMLElement;
let mountCount = 0;

/** Mounts the app on load, and remounts it when a sign-in link is pasted into the open tab. */
function mountApp(): void {
  const linkToken = takeLinkToken();
  if (linkToken === null && mountCount > 0) return;
  render(<App key={++mountCount} initialToken={(linkToken ?? readStoredToken()) || null} />, root);
}

addEventListener("hashchange", mountApp);
installRefreshListeners();
restoreFocusOnRemoval(root);
mountApp();
