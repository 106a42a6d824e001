// Shows the connection banner and sets the `offline` class, which renders prices in gray.

const disconnectedChannels = new Set();

// `channel` is "page" or "stream". The page is offline while either is disconnected.
export function setConnectionStatus(channel, { isConnected }) {
  if (isConnected) disconnectedChannels.delete(channel);
  else disconnectedChannels.add(channel);
  const isOffline = disconnectedChannels.size > 0;
  if (isOffline === document.body.classList.contains("offline")) return;
  document.body.classList.toggle("offline", isOffline);
  document.getElementById("connection").textContent = isOffline
    ? "Connection lost. What you see may be out of date. Reconnecting…"
    : "";
}
