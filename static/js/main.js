// Entry point of every page. Handlers are delegated to `document` and selected by data
// attributes, so they remain attached when a refresh replaces elements.

import { downloadChart, renderCharts } from "./charts.js";
import { toggleFollowedFilter, toggleFollowedPlayer, updateFollowedCounts, updateFollowedState } from "./followed-players.js";
import { applyCalculatorPoint, postQuote, submitForm, suggestPlayers } from "./forms.js";
import { applyUserPreferences, main, reloadIfQueryChanged } from "./page.js";
import { subscribeToEvents } from "./stream.js";
import { localizeTimestamps } from "./timestamps.js";

const COPY_FEEDBACK_MS = 1500;
const EMBED_HEIGHT_PX = 480;
const RELATIVE_TIME_INTERVAL_MS = 1000;

const preferences = document.documentElement.dataset;
let isPointerFocus = false;

function delegateEvent(type, selector, handler) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest(selector);
    if (!element) return;
    if (type === "click" || type === "submit") event.preventDefault();
    handler(element);
  });
}

async function copyLink(link) {
  // The click itself submits an edited field, and `link.href` is outdated until the response.
  const url = main.ariaBusy ? location.href : link.href;
  await copyText(link, url, "The URL of this page:");
}

async function copyEmbedHtml(button) {
  const { copyEmbed: path, title } = button.dataset;
  const attributes = { src: new URL(path, location), title, width: "100%", height: EMBED_HEIGHT_PX, style: "border:0" };
  const frame = document.createElement("iframe");
  for (const [name, value] of Object.entries(attributes)) frame.setAttribute(name, value);
  await copyText(button, frame.outerHTML, "The HTML of the frame:");
}

async function copyText(control, text, promptMessage) {
  // The Clipboard API is unavailable on pages served over plain HTTP.
  if (!navigator.clipboard) return prompt(promptMessage, text);
  await navigator.clipboard.writeText(text);
  control.textContent = "Copied";
  setTimeout(() => (control.textContent = control.dataset.copyLabel), COPY_FEEDBACK_MS);
}

function savePreference(select) {
  preferences[select.dataset.preference] = select.value;
  localStorage.setItem(`netcord.${select.dataset.preference}`, select.value);
  renderCharts({ force: true });
}

function handleShortcut(event) {
  if (event.key === "Tab") isPointerFocus = false;
  const isTextEntry = event.target.matches("input:not([type=radio])");
  // A menu or radio button receives its keys only if it was focused with the keyboard.
  const isOptionKey = event.target.matches(event.key.startsWith("Arrow") ? "input, select" : "select");
  if (isTextEntry || (isOptionKey && !isPointerFocus) || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = document.querySelector(`[data-shortcut~="${CSS.escape(event.key)}" i]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else control.click();
}

delegateEvent("click", "[data-follow]", toggleFollowedPlayer);
delegateEvent("click", "[data-followed-filter]", toggleFollowedFilter);
delegateEvent("click", "[data-download-chart]", downloadChart);
delegateEvent("click", "[data-point]", applyCalculatorPoint);
delegateEvent("click", "a[data-copy-label]", copyLink);
delegateEvent("click", "[data-copy-embed]", copyEmbedHtml);
delegateEvent("input", "[data-clear-field]", (input) => {
  for (const name of input.dataset.clearField.split(" ")) input.form.elements[name].value = "";
});
delegateEvent("input", "[data-submit-on-input]", (input) => submitForm(input.form));
delegateEvent("input", "[data-suggest-url]", suggestPlayers);
delegateEvent("change", "input:not([data-manual-submit]), select", ({ form }) => form?.matches("[data-auto-submit]") && submitForm(form));
delegateEvent("change", "[data-preference]", savePreference);
delegateEvent("submit", "[data-auto-submit]", submitForm);
delegateEvent("submit", "[data-post-quote]", postQuote);
// Another tab may change the followed players, also while this page is in the back/forward cache.
for (const type of ["storage", "pageshow"]) addEventListener(type, updateFollowedState);
addEventListener("popstate", reloadIfQueryChanged);
document.addEventListener("keydown", handleShortcut);
document.addEventListener("pointerdown", () => (isPointerFocus = true));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => renderCharts({ force: true }));

for (const select of document.querySelectorAll("[data-preference]")) {
  select.value = preferences[select.dataset.preference];
}
// On a phone the navigation bar scrolls horizontally: center the link to the current page.
const currentLink = document.querySelector(".site-header [aria-current]");
currentLink?.parentElement.scrollTo({ left: currentLink.offsetLeft - innerWidth / 2 });

setInterval(() => localizeTimestamps(main, "time[data-style=relative]"), RELATIVE_TIME_INTERVAL_MS);

applyUserPreferences(main);
updateFollowedCounts();
subscribeToEvents();
renderCharts();
