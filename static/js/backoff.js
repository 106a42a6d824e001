// Exponential backoff. The jitter prevents all clients from retrying at once after a restart.

const FIRST_DELAY_MS = 1000;
const MAX_DELAY_MS = 30000;

export function getRetryDelayMs(failureCount) {
  return Math.min(FIRST_DELAY_MS * 2 ** failureCount, MAX_DELAY_MS) * (0.5 + Math.random() / 2);
}
