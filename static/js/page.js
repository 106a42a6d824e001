// Morphs the page into server-rendered HTML, and loads it with another query string.

import { Idiomorph } from "../vendor/idiomorph.esm.js";
import { getRetryDelayMs } from "./backoff.js";
import { renderCharts } from "./charts.js";
import { setConnectionStatus } from "./connection-status.js";
import { updateFollowButtons, updateFollowedCounts } from "./followed-players.js";
import { localizeTimestamps } from "./timestamps.js";

const FETCH_TIMEOUT_MS = 20000;
const INPUT_STATE_ATTRIBUTES = new Set(["value", "checked", "selected"]);

export const main = document.querySelector("main");

let requestedSearch = location.search;
let isLoadPending = false;
let isLoopRunning = false;
let cancelDelay = () => {};

// Loads the current page with the query string of `url`. Calls during a request are coalesced.
export function navigateTo(url) {
  history.replaceState(history.state, "", url);
  requestedSearch = location.search;
  main.ariaBusy = "true";
  main.dispatchEvent(new Event("navigating"));
  isLoadPending = true;
  if (isLoopRunning) cancelDelay();
  else runLoadLoop();
}

// A morph retains the user's input, so another entry's filters require a full load.
export function reloadIfQueryChanged() {
  if (location.search !== requestedSearch) location.reload();
}

export function applyUserPreferences(root) {
  localizeTimestamps(root);
  updateFollowButtons(root);
}

export function morphElement(element, newElement) {
  applyUserPreferences(newElement);
  Idiomorph.morph(element, newElement, {
    callbacks: { beforeNodeMorphed: prepareMorph, beforeAttributeUpdated: isServerControlledAttribute },
  });
  updateFollowedCounts();
}

async function runLoadLoop() {
  isLoopRunning = true;
  let failureCount = 0;
  while (isLoadPending) {
    isLoadPending = false;
    const isConnected = await loadPage().then(() => true, () => false);
    setConnectionStatus("page", { isConnected });
    if (isConnected) continue;
    isLoadPending = true;
    await new Promise((resolve) => setTimeout((cancelDelay = resolve), getRetryDelayMs(failureCount++)));
  }
  isLoopRunning = false;
  main.dispatchEvent(new Event("navigated"));
}

async function loadPage() {
  const url = new URL(location);
  const response = await fetch(url, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
  if (response.status >= 500) throw new Error(`GET ${url} returned status ${response.status}`);
  const html = await response.text();
  if (url.search !== location.search) return;
  if (response.redirected) history.replaceState(null, "", response.url);
  const newDocument = new DOMParser().parseFromString(html, "text/html");
  morphElement(main, newDocument.querySelector("main"));
  document.title = newDocument.title;
  renderCharts();
}

// Returns false if Idiomorph must skip `oldNode` and its descendants.
function prepareMorph(oldNode, newNode) {
  if (oldNode.isEqualNode(newNode)) return false;
  if (oldNode.nodeType !== Node.ELEMENT_NODE) return true;
  if (oldNode.hasAttribute("data-figure")) {
    // Plotly manages the chart's other attributes and its children.
    for (const name of ["data-figure", "aria-label"]) oldNode.setAttribute(name, newNode.getAttribute(name));
    return false;
  }
  return !(oldNode.id === newNode.id && newNode.matches("[data-region], [data-preserve]"));
}

// The user's input takes precedence over the rendered value, whether or not the control has focus.
function isServerControlledAttribute(name, element) {
  return !INPUT_STATE_ATTRIBUTES.has(name) || element.type === "hidden";
}
