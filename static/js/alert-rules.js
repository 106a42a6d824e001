// The alerts page: adds and removes rules through the API.

import { navigateTo } from "./page.js";

const form = document.getElementById("new-rule");
const { kind, threshold, token } = form.elements;

async function sendRequest(url, method, rule, successMessage) {
  // The browser needs the Authorization header for Basic authentication.
  const headers = { "Content-Type": "application/json", "X-API-Key": token.value };
  const response = await fetch(url, { method, headers, body: JSON.stringify(rule) }).catch(() => null);
  const output = form.querySelector("output");
  if (!response) output.value = "Not saved: no response from the server.";
  else if (response.status === 401) output.value = "Not saved: the API token is wrong.";
  else output.value = response.ok ? successMessage : `Not saved: ${(await response.json()).detail}.`;
  if (response?.ok) navigateTo(location.href);
}

function updateThresholdField() {
  threshold.disabled = document.getElementById("threshold").hidden = !kind.value.startsWith("price_");
}

if (token) {
  updateThresholdField();
  kind.addEventListener("change", updateThresholdField);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const rule = Object.fromEntries([...new FormData(form)].filter(([name, value]) => value && name !== "token"));
    // An exponent avoids the rounding error of a division.
    rule.threshold &&= Number(`${Number(rule.threshold)}e-2`);
    sendRequest(form.action, "POST", rule, "Added.");
  });
  document.addEventListener("click", ({ target }) => {
    const ruleId = target.dataset.removeRule;
    if (ruleId && token.reportValidity()) sendRequest(`${form.action}?id=${ruleId}`, "DELETE", undefined, "Removed.");
  });
}
