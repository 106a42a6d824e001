// Form handlers: submission without a page load, name suggestions, calculator points and quotes.

import { navigateTo } from "./page.js";

const MIN_QUERY_LENGTH = 2;
const MAX_SUGGESTIONS = 8;

export function submitForm(form) {
  if (!form.checkValidity()) return;
  // The server would replace an omitted required field with its default.
  const fields = [...new FormData(form)].filter(([name, value]) => value !== "" || form.elements[name].ariaRequired);
  const url = new URL(location);
  url.search = new URLSearchParams(fields);
  if (form.matches("[role=search]") && url.search !== location.search) addHistoryEntry();
  navigateTo(url);
}

// Lets the Back button undo a change of filters. Consecutive keystrokes in a field share an entry.
function addHistoryEntry() {
  const typedField = document.activeElement.matches("[data-submit-on-input]") ? document.activeElement.name : null;
  if (!typedField || history.state?.typedField !== typedField) history.pushState({ typedField }, "");
}

export async function suggestPlayers(input) {
  const query = input.value.trim();
  if (query.length < MIN_QUERY_LENGTH) return;
  const url = new URL(input.dataset.suggestUrl, location);
  url.search = new URLSearchParams({ q: query, limit: MAX_SUGGESTIONS });
  const response = await fetch(url).catch(() => null);
  if (!response?.ok) return;
  const { players } = await response.json();
  if (input.value.trim() !== query) return;
  const formatLabel = (player) => [player.tour.toUpperCase(), player.country].filter(Boolean).join(" · ");
  // Only the id distinguishes two players with the same name.
  const hasNamesake = (player) => players.some((other) => other !== player && other.name === player.name);
  const buildOption = (player) => new Option(formatLabel(player), hasNamesake(player) ? player.id : player.name);
  input.list.replaceChildren(...players.map(buildOption));
}

// The point sequence is read from the URL, not from the DOM, so that a key press during a
// pending request is not lost. Points after the end of the match are discarded.
export function applyCalculatorPoint(button) {
  const url = new URL(location);
  const requestedPoints = url.searchParams.get("points") ?? "";
  const { point, renderedPoints } = button.dataset;
  const validPoints = "matchOver" in button.dataset ? requestedPoints.slice(0, renderedPoints.length) : requestedPoints;
  const points = point === "undo" ? validPoints.slice(0, -1) : validPoints + point;
  if (points) url.searchParams.set("points", points);
  else url.searchParams.delete("points");
  navigateTo(url);
}

// Posts the odds as they are typed in the form `data-post-quote`, whether or not it was submitted.
export async function postQuote(form) {
  const oddsForm = document.getElementById(form.dataset.postQuote);
  if (!oddsForm.reportValidity()) return;
  const fields = Object.fromEntries([...new FormData(oddsForm), ...new FormData(form)]);
  const body = {
    prices: [1, 2].map((player) => ({ player, odds: fields[`odds${player}`].trim(), lay: fields[`lay${player}`].trim() })),
    commission: fields.commission / 100,
    venue: fields.venue.trim() || undefined,
    opening: Boolean(fields.opening),
  };
  const output = form.querySelector("output");
  output.value = "";
  // The browser needs the Authorization header for Basic authentication.
  const response = await fetch(form.action, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-API-Key": fields.token },
    body: JSON.stringify(body),
  }).catch(() => null);
  if (response?.ok) output.value = "Recorded.";
  else output.value = `Not recorded: ${response ? (await response.json()).detail : "no response from the server"}.`;
  form.closest("section").addEventListener("input", () => (output.value = ""), { once: true });
  submitForm(oddsForm);
}
