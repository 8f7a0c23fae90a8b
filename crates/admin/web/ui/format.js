// Numbers, sizes and times, written for people. A missing value is a dash.

export const NONE = "–";

/** @param {(value: number) => string} write @returns {(value: number | null | undefined) => string} */
const orNone = (write) => (value) => (typeof value === "number" ? write(value) : NONE);

export const count = orNone(new Intl.NumberFormat("en").format);
export const compact = orNone(
  new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format,
);
export const rate = orNone(
  (value) => `${compact(value < 10 ? Math.round(value * 10) / 10 : Math.round(value))}/s`,
);
export const moment = orNone(
  new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" }).format,
);

export const bytes = orNone((value) => {
  const power = Math.min(4, Math.floor(Math.log2(value || 1) / 10));
  return `${Number((value / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
});

/** The two largest units of a number of milliseconds. */
export const duration = orNone((ms) => {
  const seconds = Math.max(0, ms / 1000);
  const parts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = parts.findIndex(Boolean);
  const words = parts.map((amount, index) => amount && `${amount} ${["d", "h", "min", "s"][index]}`);
  return first < 0
    ? "0 s"
    : words
        .slice(first, first + 2)
        .filter(Boolean)
        .join(" ");
});

/** @param {number} amount @param {string} noun */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {boolean | undefined} value */
export const yesNo = (value) => (value ? "Yes" : "No");
