// The tournament pages: picks without a page load, and saving a pasted draw through the API.

import { navigateTo } from "./page.js";

async function saveDraw(form) {
  const output = form.querySelector("output");
  const fields = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  fields.best_of &&= Number(fields.best_of);
  const id = form.dataset.tournamentId || buildId(fields);
  // The browser needs the Authorization header for Basic authentication.
  const response = await fetch(`${form.dataset.apiUrl}/${encodeURIComponent(id)}/draw`, {
    method: "PUT",
    headers: { "Content-Type": "application/json", "X-API-Key": form.querySelector("#token").value },
    body: JSON.stringify(fields),
  }).catch(() => null);
  if (response?.ok) location.assign(`${form.dataset.pageUrl}/${id}`);
  else if (response?.status === 401) output.value = "Not saved: the API token is wrong.";
  else output.value = `Not saved: ${response ? (await response.json()).detail : "no response from the server"}.`;
}

// The random suffix prevents a new draw from replacing another of the same name.
function buildId({ name = "" }) {
  const words = name.toLowerCase().match(/[a-z0-9]+/g) ?? ["draw"];
  return `${words.join("-").slice(0, 50)}-${Math.random().toString(36).slice(2, 8)}`;
}

document.addEventListener("click", (event) => {
  const { form } = event.target;
  if (event.target.id === "follow" && form.reportValidity()) saveDraw(form);
  const link = event.target.closest("a[data-navigate]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigateTo(link.href);
});
