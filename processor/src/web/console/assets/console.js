// @ts-check
// Refreshes the overview in place, so that scrolling and keyboard focus survive.
"use strict";

const REFRESH_MS = 4000;

/** @returns {Promise<void>} */
async function refresh() {
  const live = document.getElementById("live");
  const stale = document.getElementById("stale");
  if (!live || !stale) return;
  try {
    const response = await fetch("/", { signal: AbortSignal.timeout(10000) });
    if (response.status === 401) return location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("live");
    if (!fresh) throw new Error("not the overview");
    const focused = [...live.querySelectorAll("a")].findIndex((link) => link === document.activeElement);
    live.replaceWith(fresh);
    fresh.querySelectorAll("a")[focused]?.focus({ preventScroll: true });
    document.title = page.title;
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  }
  setTimeout(refresh, REFRESH_MS);
}

setTimeout(refresh, REFRESH_MS);
