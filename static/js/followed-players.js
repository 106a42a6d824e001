// The set of followed players and the "Following" filter, persisted in browser storage.
// Storage is read only for a page with their buttons: a third-party frame may be denied access.

const FOLLOWED_PLAYERS_KEY = "netcord.followed";
const FOLLOWED_FILTER_KEY = "netcord.only-followed";

function loadFollowedPlayers() {
  return new Set(JSON.parse(localStorage.getItem(FOLLOWED_PLAYERS_KEY)) ?? []);
}

export function updateFollowButtons(root) {
  let players;
  for (const button of root.querySelectorAll("[data-follow]")) {
    players ??= loadFollowedPlayers();
    button.ariaPressed = players.has(button.dataset.follow);
  }
  for (const button of root.querySelectorAll("[data-followed-filter]")) {
    button.ariaPressed = localStorage.getItem(FOLLOWED_FILTER_KEY) === "true";
    button.classList.toggle("follows-nobody", loadFollowedPlayers().size === 0);
  }
}

// CSS hides the rows. This sets the number of remaining rows in each section's heading.
export function updateFollowedCounts() {
  if (!document.querySelector("[data-followed-filter][aria-pressed=true]")) return;
  for (const label of document.querySelectorAll(".followed-count")) {
    label.textContent = label.closest("section").querySelectorAll("li.row:has([data-follow][aria-pressed=true])").length;
  }
}

export function updateFollowedState() {
  updateFollowButtons(document);
  updateFollowedCounts();
}

export function toggleFollowedPlayer(button) {
  const players = loadFollowedPlayers();
  if (!players.delete(button.dataset.follow)) players.add(button.dataset.follow);
  localStorage.setItem(FOLLOWED_PLAYERS_KEY, JSON.stringify([...players]));
  updateFollowedState();
}

export function toggleFollowedFilter(button) {
  localStorage.setItem(FOLLOWED_FILTER_KEY, button.ariaPressed !== "true");
  updateFollowedState();
}
