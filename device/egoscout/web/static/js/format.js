// Times and amounts in words. A time is shown on the clock of its own offset, whatever zone the browser is in.

/** A Date whose UTC fields are what the wearer's clock showed. */
export function wall(iso) {
  return new Date(iso.length > 10 ? `${iso.slice(0, 19)}Z` : `${iso}T00:00:00Z`);
}

export function epoch(iso) {
  return Date.parse(iso) / 1000;
}

/** Seconds since the epoch, written with the same offset as `like`. */
export function isoAt(seconds, like) {
  const offset = Math.round((wall(like).getTime() / 1000 - epoch(like)) / 60) * 60;
  return new Date((seconds + offset) * 1000).toISOString().slice(0, 23) + like.slice(-6);
}

function dateWith(options) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
  return (iso) => format.format(wall(iso)).replace(",", "");
}

export const longDay = dateWith({ weekday: "long", day: "numeric", month: "long", year: "numeric" });
export const shortDay = dateWith({ weekday: "short", day: "numeric", month: "short", year: "numeric" });
export const briefDay = dateWith({ day: "numeric", month: "short" });
export const month = dateWith({ month: "long", year: "numeric" });
export const clock = (iso) => iso.slice(11, 16);
export const exactClock = (iso) => iso.slice(11, 19);
export const stamp = (iso) => `${shortDay(iso)}, ${exactClock(iso)}`;
export const typed = (iso) => `${iso.slice(0, 10)} ${exactClock(iso)}`;
export const zone = (iso) => (iso.endsWith("+00:00") ? "UTC" : `UTC${iso.slice(-6)}`);

/** Such as "Mon 4 Mar 2024, 08:00:58 to 08:01:12 UTC+03:00". */
export function stampedRange(start, end) {
  const until = (end.slice(0, 10) === start.slice(0, 10) ? exactClock : stamp)(end);
  const ownZone = zone(start) === zone(end) ? "" : ` ${zone(start)}`;
  return `${stamp(start)}${typed(start) === typed(end) ? "" : `${ownZone} to ${until}`} ${zone(end)}`;
}

export function length(seconds) {
  if (seconds > 0 && seconds < 0.5) return "under 1 s";
  if (seconds < 90) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  const hours = Math.floor(minutes / 60);
  return [hours && `${hours.toLocaleString("en")} h`, minutes % 60 && `${minutes % 60} min`].filter(Boolean).join(" ");
}

export function size(bytes) {
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}

export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function fileName(path) {
  return path.split("/").pop();
}
