// Keeps a live page up to date from its stream: a snapshot on connection, and then patches.

import { getRetryDelayMs } from "./backoff.js";
import { renderCharts } from "./charts.js";
import { setConnectionStatus } from "./connection-status.js";
import { main, navigateTo } from "./page.js";
import { applyPatch, applySnapshot, hasFigure, isInViewport, renderOutdatedRegions } from "./regions.js";

// The server sends a frame at least every 30 seconds.
const HEARTBEAT_TIMEOUT_MS = 40000;

let eventSource = null;
let timerId;
let failureCount = 0;
let eventCount = 0;

export function subscribeToEvents() {
  openStream();
  main.addEventListener("navigating", closeStream);
  main.addEventListener("navigated", openStream);
  // Browsers allow six HTTP/1.1 connections per host, so a hidden tab closes its stream.
  document.addEventListener("visibilitychange", openStream);
  addEventListener("online", openStream);
}

function openStream() {
  closeStream();
  const { streamPath } = main.dataset;
  if (!streamPath) return setConnectionStatus("stream", { isConnected: true });
  if (document.hidden || main.ariaBusy) return;
  eventSource = new EventSource(streamPath + location.search);
  addStreamListener("snapshot", (regions) => {
    applySnapshot(regions);
    failureCount = 0;
    setConnectionStatus("stream", { isConnected: true });
  });
  addStreamListener("patch", applyPatch);
  addStreamListener("ping", () => {});
  // The page now redirects or no longer exists, as after a merge or a deletion.
  addStreamListener("reload", () => scheduleRetry(() => navigateTo(location.href)));
  eventSource.onerror = handleDisconnection;
  resetTimer(HEARTBEAT_TIMEOUT_MS, handleDisconnection);
}

function addStreamListener(type, handler) {
  eventSource.addEventListener(type, (event) => {
    resetTimer(HEARTBEAT_TIMEOUT_MS, handleDisconnection);
    handler(JSON.parse(event.data));
    renderInStages();
  });
}

// Plotly takes longer than a frame. The visible scores are painted first, then the visible charts, then the rest.
async function renderInStages() {
  const eventNumber = ++eventCount;
  let needsPaint = renderOutdatedRegions((id) => isInViewport(id) && !hasFigure(id));
  for (const isSelected of [isInViewport, () => true]) {
    if (needsPaint) await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    if (eventNumber !== eventCount) return;
    needsPaint = renderOutdatedRegions(isSelected);
    await renderCharts({ isSelected });
  }
}

function handleDisconnection() {
  setConnectionStatus("stream", { isConnected: false });
  scheduleRetry(openStream);
}

function scheduleRetry(callback) {
  closeStream();
  resetTimer(getRetryDelayMs(failureCount++), callback);
}

function closeStream() {
  renderOutdatedRegions();
  clearTimeout(timerId);
  eventSource?.close();
}

function resetTimer(delayMs, callback) {
  clearTimeout(timerId);
  timerId = setTimeout(callback, delayMs);
}
