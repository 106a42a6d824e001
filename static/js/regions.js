// Applies the snapshots and patches of a live page. `app/web/live/patches.py` defines the format.

import { morphElement } from "./page.js";

const PLACEHOLDER_PATTERN = /<(\w+) id="([^"]+)" data-region><\/\1>/g;

const outdatedIds = new Set();
let htmlById = new Map();

export function applySnapshot(regions) {
  htmlById = new Map(regions);
  for (const id of ["title", "main", "footer"]) renderRegion(document.getElementById(id), expandRegion(id));
}

// Updates the HTML of the regions. `renderOutdatedRegions` applies it to the DOM.
export function applyPatch(patch) {
  renderOutdatedRegions(); // A region that has moved is in the DOM twice until then.
  for (const [id, change] of Object.entries(patch)) {
    if (!change) continue;
    const [baseId, edits] = typeof change[0] === "string" ? change : [id, change];
    htmlById.set(id, applyEdits(htmlById.get(baseId) ?? "", edits));
    outdatedIds.add(id);
  }
  for (const id in patch) if (!patch[id]) htmlById.delete(id);
}

// Returns true if a region was selected.
export function renderOutdatedRegions(isSelected = () => true) {
  const selectedIds = [...outdatedIds].filter(isSelected);
  for (const id of selectedIds) {
    outdatedIds.delete(id);
    const element = document.getElementById(id);
    if (element && htmlById.has(id)) renderRegion(element, htmlById.get(id));
  }
  // A placeholder remains only if its region is new, or has moved from another region.
  for (const placeholder of document.querySelectorAll("[data-region]")) {
    renderRegion(placeholder, expandRegion(placeholder.id));
  }
  return selectedIds.length > 0;
}

export function hasFigure(id) {
  return htmlById.get(id)?.includes("data-figure");
}

export function isInViewport(id) {
  const bounds = document.getElementById(id)?.getBoundingClientRect();
  return bounds && bounds.bottom > 0 && bounds.top < innerHeight;
}

function applyEdits(html, edits) {
  let result = "";
  let offset = 0;
  for (let index = 0; index < edits.length; index += 3) {
    const [keptCount, deletedCount, insertedText] = edits.slice(index, index + 3);
    const keptEnd = skipCodePoints(html, offset, keptCount);
    result += html.slice(offset, keptEnd) + insertedText;
    offset = skipCodePoints(html, keptEnd, deletedCount);
  }
  return result + html.slice(offset);
}

// The server counts code points, and string indexes count UTF-16 code units.
function skipCodePoints(text, offset, count) {
  for (; count > 0; count--) offset += text.codePointAt(offset) > 0xffff ? 2 : 1;
  return offset;
}

function expandRegion(id) {
  return htmlById.get(id).replace(PLACEHOLDER_PATTERN, (_, __, nestedId) => expandRegion(nestedId));
}

function renderRegion(element, html) {
  const template = Object.assign(document.createElement("template"), { innerHTML: html });
  morphElement(element, template.content.firstElementChild);
}
