// Channels as the rows of a table.

import { count } from "../ui/format.js";
import { badges } from "../ui/layout.js";
import { prefetch } from "./consumers.js";
import { link } from "./names.js";

/** @param {Api.Channel} channel */
export const modes = ({ confirm, transactional }) =>
  badges({ confirms: confirm, transactions: transactional });

/** @type {import("../ui/table.js").Column<Api.Channel>[]} */
export const CHANNEL_COLUMNS = [
  { title: "Channel", cell: ({ name }) => link(name, "channels", name) },
  { title: "User", minor: true, cell: (row) => row.user },
  { title: "Mode", minor: true, cell: modes },
  { title: "Consumers", numeric: true, minor: true, cell: (row) => count(row.consumer_count) },
  { title: "Prefetch", numeric: true, minor: true, cell: prefetch },
  { title: "Unacked", numeric: true, cell: (row) => count(row.messages_unacknowledged) },
];
