// Line icons on a 20 by 20 grid, and the logo.

import { h, svg } from "./dom.js";

/** @param {number} x @param {number} y @param {number} r */
const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

/** @type {Record<string, string>} */
const PATHS = {
  overview: "M2 10h3.5l2.5-6 4 12 2.5-6H18",
  map: `${circle(4, 10, 2)}${circle(16, 4.5, 2)}${circle(16, 15.5, 2)}M6 10c5 0 3-5.5 8-5.5M6 10c5 0 3 5.5 8 5.5`,
  explain: `${circle(10, 10, 7.5)}M7.8 8a2.2 2.2 0 1 1 3.2 2c-.7.4-1 .7-1 1.3M10 14h.01`,
  tap: `M2 10c4-7.5 12-7.5 16 0-4 7.5-12 7.5-16 0${circle(10, 10, 2.2)}`,
  exchanges: "M2.5 6c8 0 6 8 14.5 8M2.5 14c8 0 6-8 14.5-8M15 3.5 17.5 6 15 8.5M15 11.5l2.5 2.5-2.5 2.5",
  bindings: "M2.5 7.5h4v5h-4zM13.5 7.5h4v5h-4zM6.5 10h7",
  queues: "M2.5 5.5h15v9h-15zM9.5 5.5v9M13.5 5.5v9",
  retained: "M5 3h10v14l-5-3.5L5 17z",
  connections: "M7.5 2.5v4M12.5 2.5v4M5 6.5h10V9a5 5 0 0 1-10 0zM10 14v3.5",
  channels: "M3 7h14l-3-3M17 13H3l3 3",
  consumers: "M10 3v9M6.5 8.5 10 12l3.5-3.5M3 12v4.5h14V12",
  sessions: `${circle(10, 15, 1)}M6 11.5a5.6 5.6 0 0 1 8 0M2.5 8a10.6 10.6 0 0 1 15 0`,
  vhosts: "M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h.01M6 14h.01",
  users: `${circle(10, 6.5, 3.2)}M3.5 17c1-6 12-6 13 0`,
  policies: `M3 6h6M13 6h4M3 14h2M9 14h8${circle(11, 6, 2)}${circle(7, 14, 2)}`,
  limits: "M4 15.5a7.5 7.5 0 1 1 12 0M10 11.5l3-4",
  definitions: "M4.5 2.5h7l4 4v11h-11zM7.5 10h5M7.5 13.5h5",
  menu: "M3 5h14M3 10h14M3 15h14",
  theme: "M17 11.5A7.2 7.2 0 1 1 8.5 3a5.8 5.8 0 0 0 8.5 8.5z",
  exit: "M8 3.5H3.5v13H8M8 10h9.5M14 6.5l3.5 3.5-3.5 3.5",
  close: "M5 5l10 10M15 5 5 15",
};

/** @param {string} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

/** @param {string} name @param {string} label @param {() => void} onclick */
export const iconButton = (name, label, onclick) =>
  h(
    "button",
    { type: "button", class: `icon-button ${name}`, "aria-label": label, title: label, onclick },
    icon(name),
  );

export const brand = () =>
  h("div", { class: "brand" }, h("img", { src: "web/logo.svg", alt: "" }), "CrossMQ");
