// Formats <time> elements in the browser's time zone and locale.

const TIME_OPTIONS = { hour: "numeric", minute: "2-digit" };
const DATE_OPTIONS = { day: "numeric", month: "short" };
const SECONDS_BY_UNIT = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

const timeFormat = new Intl.DateTimeFormat(undefined, TIME_OPTIONS);
const dateTimeFormat = new Intl.DateTimeFormat(undefined, { ...DATE_OPTIONS, ...TIME_OPTIONS });
const fullFormat = new Intl.DateTimeFormat(undefined, { ...DATE_OPTIONS, year: "numeric", ...TIME_OPTIONS });
const relativeFormat = new Intl.RelativeTimeFormat("en");

const FORMATTER_BY_STYLE = {
  full: (date) => fullFormat.format(date),
  short: (date) => (date.toDateString() === new Date().toDateString() ? timeFormat : dateTimeFormat).format(date),
  relative(date) {
    const offsetSeconds = (date - Date.now()) / 1000;
    const [unit, unitSeconds] = SECONDS_BY_UNIT.find(([, seconds]) => Math.abs(offsetSeconds) >= 2 * seconds) ?? [];
    return unit ? relativeFormat.format(Math.trunc(offsetSeconds / unitSeconds), unit) : "just now";
  },
};

export function localizeTimestamps(root, selector = "time[data-style]") {
  for (const element of root.querySelectorAll(selector)) {
    element.textContent = FORMATTER_BY_STYLE[element.dataset.style](new Date(element.dateTime));
  }
}
