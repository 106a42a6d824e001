// Runs before the first paint, to prevent a flash of the default theme and odds format.
document.documentElement.dataset.theme = localStorage.getItem("netcord.theme") ?? "auto";
document.documentElement.dataset.odds = localStorage.getItem("netcord.odds") ?? "decimal";
