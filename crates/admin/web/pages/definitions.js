// Exports and imports definitions, in RabbitMQ's format.

import { download, post, within } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h, patch } from "../ui/dom.js";
import { form, submitButton } from "../ui/form.js";
import { columns, heading, notice, panel } from "../ui/layout.js";

/** @param {Blob} blob @param {string} name */
function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** @type {Page} */
export function main({ vhost }) {
  const resource = within("definitions", vhost);
  const scope = vhost ? `the virtual host ${vhost}` : "the whole broker";
  const outcome = h("div", { class: "region" });

  const exporter = form([], submitButton("Download"), async () =>
    save(await download(resource), "crossmq-definitions.json"),
  );
  const importer = form(
    [{ name: "file", label: "Definitions file", type: "file", required: true }],
    submitButton("Import"),
    async ({ file }) =>
      ask({
        title: `Import ${file.name}?`,
        text: `It is merged into ${scope}. Users, permissions and policies with the same names are replaced.`,
        verb: "Import",
        destructive: true,
        async run() {
          patch(outcome);
          /** @type {string[]} */
          const skipped = (await post(resource, file))?.skipped ?? [];
          patch(
            outcome,
            notice(`Imported ${file.name}.`, "good"),
            skipped.map((what) => notice(`Left out: ${what}`, "warning")),
          );
        },
      }),
  );

  return [
    heading(
      "Definitions",
      "Everything but the messages, as one JSON file that RabbitMQ also reads and writes.",
    ),
    outcome,
    columns(
      panel("Export", [
        h(
          "p",
          {},
          `The definitions of ${scope}.`,
          !vhost && " The file holds password hashes, so keep it safe.",
        ),
        exporter,
      ]),
      panel("Import", [h("p", {}, `Adds to ${scope}. A bad file changes nothing.`), importer]),
    ),
  ];
}
