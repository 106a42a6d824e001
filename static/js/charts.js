// Renders the Plotly figures that the server embeds in `data-figure` attributes.
// Plotly is loaded lazily, only on pages that contain a figure.

const PLOTLY_CONFIG = { displayModeBar: false, showSendToCloud: false, responsive: true };
const NARROW_VIEWPORT = matchMedia("(max-width: 640px)");
const CSS_VARIABLE_PATTERN = /^var\(--[\w-]+\)$/;

const renderedFigureByChart = new WeakMap();
let plotlyPromise;

function loadPlotly() {
  plotlyPromise ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: document.body.dataset.plotlyUrl });
    script.onload = resolve;
    script.onerror = () => {
      plotlyPromise = undefined;
      reject(new Error(`failed to load ${script.src}`));
    };
    document.head.append(script);
  });
  return plotlyPromise;
}

// Figures specify colors as CSS variables, which Plotly cannot resolve: substitute computed values.
function buildFigure(chart) {
  const styleProbe = chart.parentElement.appendChild(document.createElement("i"));
  const colorByVariable = new Map();
  const figure = JSON.parse(chart.dataset.figure, (_, value) => {
    if (typeof value !== "string" || !CSS_VARIABLE_PATTERN.test(value)) return value;
    if (!colorByVariable.has(value)) {
      styleProbe.style.color = value;
      colorByVariable.set(value, getComputedStyle(styleProbe).color);
    }
    return colorByVariable.get(value);
  });
  figure.layout.font.family = getComputedStyle(styleProbe).fontFamily;
  // On a phone, a drag gesture must scroll the page instead of zooming the chart.
  if (NARROW_VIEWPORT.matches) figure.layout.dragmode = false;
  styleProbe.remove();
  setFavoriteFills(figure.data);
  return figure;
}

// Sets the polygons between a match's line and 0.5: `fill1` above it, and `fill2` below it.
function setFavoriteFills(traces) {
  const [line, fill1, fill2] = ["model", "fill1", "fill2"].map((name) => traces.find((trace) => trace.name === name));
  if (!fill1) return;
  const points = line.y.flatMap((y, x) => {
    const previous = line.y[x - 1];
    const hasCrossing = (previous - 0.5) * (y - 0.5) < 0;
    return hasCrossing ? [[x - (y - 0.5) / (y - previous), 0.5], [x, y]] : [[x, y]];
  });
  const polygon = [[0, 0.5], ...points, [line.y.length - 1, 0.5]];
  fill1.x = fill2.x = polygon.map(([x]) => x);
  fill1.y = polygon.map(([, y]) => Math.max(y, 0.5));
  fill2.y = polygon.map(([, y]) => Math.min(y, 0.5));
}

// Renders each chart whose figure has changed, or every chart if `force` is true. `isSelected` takes a chart's id.
export async function renderCharts({ force = false, isSelected = () => true } = {}) {
  if (!document.querySelector("[data-figure]")) return;
  const isLoaded = await loadPlotly().then(() => true, () => false);
  for (const chart of [...document.querySelectorAll("[data-figure]")].filter(({ id }) => isSelected(id))) {
    chart.classList.toggle("failed", !isLoaded);
    if (!isLoaded || (!force && renderedFigureByChart.get(chart) === chart.dataset.figure)) continue;
    renderedFigureByChart.set(chart, chart.dataset.figure);
    Plotly.react(chart, { ...buildFigure(chart), config: PLOTLY_CONFIG });
  }
}

export async function downloadChart(button) {
  const { downloadChart: chartId, format, filename } = button.dataset;
  const { title, subtitle, credit } = JSON.parse(button.dataset.labels);
  await loadPlotly();
  const { data, layout } = buildFigure(document.getElementById(chartId));
  const modelTrace = data.find(({ name }) => name === "model");
  // A hover text begins with the price and the score, so the page need not send them twice.
  const currentScore = modelTrace.hovertext.at(-1).split("<br>", 2).join(" at ");
  layout.title = {
    text: `<b>${title}</b>`,
    subtitle: { text: "withScore" in button.dataset ? `${subtitle} · ${currentScore}` : subtitle, font: { size: 15 } },
    font: { size: 20, color: modelTrace.line.color },
    xref: "paper",
    x: 0,
    y: 0.94,
  };
  layout.margin = { t: 104, l: 64, r: 32, b: 120 };
  // The page's legend is HTML, so the image needs its own.
  for (const trace of data) Object.assign(trace, trace.meta ? { name: trace.meta, showlegend: true } : { showlegend: trace.showlegend ?? false });
  layout.showlegend = true;
  layout.legend = { orientation: "h", traceorder: "normal", x: 0, y: -0.12, yanchor: "top" };
  layout.annotations.push({ text: credit, font: { size: 11 }, showarrow: false, xref: "paper", yref: "paper", x: 0, y: 0, xanchor: "left", yshift: -112 });
  const scale = format === "png" ? 2 : 1;
  await Plotly.downloadImage({ data, layout }, { format, filename, width: 1200, height: 630, scale });
}
