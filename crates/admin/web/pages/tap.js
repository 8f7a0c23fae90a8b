// Shows messages as they pass through an exchange, without consuming them.

import { path, stream } from "../api.js";
import { messageCard, publishButton } from "../parts/message.js";
import { exchangeField, exchangeId } from "../parts/names.js";
import { h, patch } from "../ui/dom.js";
import { form, submitButton } from "../ui/form.js";
import { count, plural } from "../ui/format.js";
import { badge, button, heading, muted, panel } from "../ui/layout.js";

const KEPT = 100;
/** Reading no faster than this makes the broker skip messages in a flood, and keeps the page responsive. */
const PAUSE_MS = 100;

/** @param {View} view @returns {import("../ui/form.js").Field[]} */
const fields = ({ vhost, query }) => [
  { ...exchangeField(vhost, query.get("exchange") ?? "amq.topic"), placeholder: "(default)" },
  {
    name: "pattern",
    label: "Pattern",
    value: "#",
    required: true,
    half: true,
    hint: "* is one word, # any number. MQTT's a/b is a.b here.",
  },
];

/** @type {Page} */
export function main(view) {
  const log = h("div", {
    class: "messages",
    "data-none": "Messages appear here, newest first, while the tap is open.",
  });
  const status = h("div", { class: "actions" });
  let tap = new AbortController();
  let [seen, skipped] = [0, 0];

  /** @param {Content} state */
  const report = (state) =>
    patch(status, muted(plural(seen, "message") + (skipped ? `, ${count(skipped)} skipped` : "")), state);

  /** @param {string[]} lines */
  function show(lines) {
    /** @type {(Api.Message | { skipped: number })[]} */
    const entries = lines.map((line) => JSON.parse(line));
    const messages = entries.flatMap((entry) => ("skipped" in entry ? [] : [entry]));
    for (const entry of entries) if ("skipped" in entry) skipped += entry.skipped;
    seen += messages.length;
    log.prepend(...messages.slice(-KEPT).reverse().map(messageCard));
    while (log.children.length > KEPT) log.lastChild?.remove();
  }

  /** @param {AsyncIterable<string[]>} batches @param {AbortController} own */
  async function follow(batches, own) {
    const listening = () => report([badge("Listening", "good"), button("Stop", () => own.abort(), "small")]);
    listening();
    try {
      for await (const lines of batches) {
        show(lines);
        listening();
        await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      }
    } catch {
      // Stopped or cut off; the badge says which.
    }
    if (own === tap) report(own.signal.aborted ? badge("Stopped") : badge("The broker ended the tap", "bad"));
  }

  const question = form(fields(view), submitButton("Start"), async ({ exchange, pattern }) => {
    tap.abort();
    const own = new AbortController();
    const resource = path`tap/${view.vhost}?exchange=${exchangeId(exchange)}&pattern=${pattern}`;
    const batches = await stream(resource, AbortSignal.any([view.signal, own.signal]));
    [tap, seen, skipped] = [own, 0, 0];
    patch(log);
    follow(batches, own);
  });
  return [
    heading(
      "Tap",
      "Watch messages go by, without consuming them or slowing them.",
      publishButton(view.vhost, {}),
    ),
    h("div", { class: "panel" }, question),
    panel("Messages", log, status),
  ];
}
