// @ts-check
// Refreshes the overview. Only what changed is touched, so that scrolling, focus and selected text survive, and a
// screen reader hears an alarm once.
"use strict";

const REFRESH_MS = 4000;

/**
 * @param {Node} node
 * @returns {string} Equal for two nodes of which one can be turned into the other.
 */
function kindOf(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 * @returns {void}
 */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    const selection = getSelection();
    const isSelected = selection && !selection.isCollapsed && selection.containsNode(shown, true);
    if (!isSelected) shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    // The reader opens and closes details.
    if (name === "open") continue;
    const value = fresh.getAttribute(name);
    if (value === null) shown.removeAttribute(name);
    else if (value !== shown.getAttribute(name)) shown.setAttribute(name, value);
  }

  const left = [...shown.childNodes];
  for (const child of [...fresh.childNodes]) {
    const match = left.findIndex((old) => kindOf(old) === kindOf(child));
    const passed = left.splice(0, match + 1);
    const counterpart = passed.pop();
    passed.forEach((old) => old.remove());
    if (counterpart) update(counterpart, child);
    else shown.insertBefore(child, left[0] ?? null);
  }
  left.forEach((old) => old.remove());
}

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
    update(live, fresh);
    document.title = page.title;
    stale.hidden = true;
  } catch {
    document.title = "Out of date · Bustia";
    stale.hidden = false;
  }
  setTimeout(refresh, REFRESH_MS);
}

setTimeout(refresh, REFRESH_MS);
