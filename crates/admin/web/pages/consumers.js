// Consumers: the list, and one consumer.

import { get, path, within } from "../api.js";
import { activity, CONSUMER_COLUMNS, prefetch } from "../parts/consumers.js";
import { connectionLink, protocolBadge, queueLink, vhostLink } from "../parts/names.js";
import { yesNo } from "../ui/format.js";
import { pairs } from "../ui/layout.js";
import { detailPage, listPage } from "../ui/page.js";

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "Consumers",
    lead: "Who takes messages from which queue.",
    source: within("consumers", view.vhost),
    columns: CONSUMER_COLUMNS,
    none: "There are no consumers.",
  });

/** @type {Page} */
export function detail(view) {
  const [vhost, queue, channel, tag] = view.names;
  return detailPage(view, {
    list: ["consumers", "Consumers"],
    async source() {
      /** @type {Api.Queue} */
      const { consumer_details = [] } = await get(path`queues/${vhost}/${queue}`);
      const found = consumer_details.find(
        (one) => one.consumer_tag === tag && (one.channel_details.name ?? "") === channel,
      );
      if (!found) throw new Error("This consumer has gone.");
      return found;
    },
    title: () => tag || "(no tag)",
    lead: (consumer) => [protocolBadge(consumer.protocol_id), activity(consumer)],
    facts: (consumer) => ({
      Queue: queueLink(vhost, queue),
      "Virtual host": vhostLink(vhost),
      Connection: connectionLink(consumer.channel_details.connection_name),
      Acknowledges: yesNo(consumer.ack_required),
      Prefetch: prefetch(consumer),
      Exclusive: yesNo(consumer.exclusive),
      Arguments: pairs(consumer.arguments),
    }),
  });
}
