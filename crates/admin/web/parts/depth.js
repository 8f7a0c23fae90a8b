// How many messages wait, as columns and as headline numbers.

import { count } from "../ui/format.js";

/** @type {[title: string, field: keyof Api.Depth][]} */
const COUNTS = [
  ["Ready", "messages_ready"],
  ["Unacked", "messages_unacknowledged"],
  ["Total", "messages"],
];

/** @type {import("../ui/table.js").Column<Api.Depth>[]} */
export const DEPTH_COLUMNS = COUNTS.map(([title, field]) => ({
  title,
  sort: field,
  numeric: true,
  minor: field !== "messages",
  cell: (row) => count(row[field]),
}));

/** @param {Api.Depth} depth */
export const depthFigures = (depth) =>
  Object.fromEntries(COUNTS.map(([title, field]) => [title, count(depth[field])]));
