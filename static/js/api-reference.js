// Starts Swagger UI and applies the selected theme to it.

const DARK_SCHEME = matchMedia("(prefers-color-scheme: dark)");

const root = document.documentElement;
const container = document.getElementById("api-reference");

function applyTheme() {
  const { theme } = root.dataset;
  root.classList.toggle("dark-mode", theme === "dark" || (theme === "auto" && DARK_SCHEME.matches));
}

new MutationObserver(applyTheme).observe(root, { attributeFilter: ["data-theme"] });
DARK_SCHEME.addEventListener("change", applyTheme);
applyTheme();

SwaggerUIBundle({
  domNode: container,
  url: container.dataset.schemaUrl,
  // Deep links nest a link in a button, and highlighted code has low contrast: both fail WCAG.
  deepLinking: false,
  syntaxHighlight: false,
  // The default validator is an external service.
  validatorUrl: null,
});
