// Keeps a page up to date for as long as the server marks it as live.
// Lambda cannot hold a connection open, so it asks again, and less often as time goes on.

const SOONEST = 1000;
const LATEST = 15000;

// The content as the server last sent it. The page itself also changes when a person opens a section.
let lastSent = document.querySelector("main")?.outerHTML;

/** @param {number} pause The milliseconds to wait first. */
async function refresh(pause) {
  await new Promise((resolve) => setTimeout(resolve, pause));
  const shown = document.querySelector("main");
  if (!shown?.hasAttribute("data-live")) return;
  try {
    if (!document.hidden) replace(shown, await fetchMain());
  } catch (error) {
    console.warn("The page was not refreshed:", error);
  }
  refresh(Math.min(pause * 1.05, LATEST));
}

/** @returns {Promise<HTMLElement | null>} The page's content now, unless the server has failed. */
async function fetchMain() {
  const response = await fetch(location.href);
  if (response.status >= 500 || response.status === 429) return null;
  return new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
}

/**
 * @param {HTMLElement} shown
 * @param {HTMLElement | null} fresh
 */
function replace(shown, fresh) {
  if (!fresh || fresh.outerHTML === lastSent) return;
  lastSent = fresh.outerHTML;
  const focused = document.activeElement?.id;
  shown.replaceWith(fresh);
  if (focused) document.getElementById(focused)?.focus();

  const announcer = document.getElementById("announcer");
  const status = fresh.querySelector("[data-status], .notice, h1")?.textContent ?? "";
  if (announcer && announcer.textContent !== status) announcer.textContent = status;
}

refresh(SOONEST);
