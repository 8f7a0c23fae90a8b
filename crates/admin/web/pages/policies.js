// Policies: arguments for every queue or exchange whose name matches a pattern.

import { create, path, put, within } from "../api.js";
import { deleteButton } from "../parts/deletion.js";
import { link, vhostColumn, vhostField, vhostLink } from "../parts/names.js";
import { QUEUE_RULES } from "../parts/rules.js";
import { actionButton } from "../ui/dialog.js";
import { code, pairs } from "../ui/layout.js";
import { detailPage, listPage } from "../ui/page.js";

/** @type {Record<string, string>} */
const TARGETS = {
  all: "Exchanges and queues",
  queues: "Queues",
  exchanges: "Exchanges",
  classic_queues: "Classic queues",
  quorum_queues: "Quorum queues",
};

/** @param {Partial<Api.Policy>} policy @returns {import("../ui/form.js").Field[]} */
const fields = (policy) => [
  {
    name: "pattern",
    label: "Pattern",
    value: policy.pattern,
    required: true,
    placeholder: "^orders\\.",
    hint: "A regular expression over names.",
  },
  {
    name: "apply-to",
    label: "Applies to",
    options: TARGETS,
    value: policy["apply-to"] ?? "queues",
    half: true,
  },
  {
    name: "priority",
    label: "Priority",
    type: "number",
    value: policy.priority ?? 0,
    half: true,
    hint: "Only the highest match applies.",
  },
  {
    name: "definition",
    label: "Definition",
    type: "pairs",
    value: policy.definition,
    presets: { ...QUEUE_RULES, "alternate-exchange": "" },
    hint: "It takes effect at once: a shorter length or lifetime drops messages that wait.",
  },
];

/** @param {Api.Policy} policy */
const target = (policy) => TARGETS[policy["apply-to"]] ?? policy["apply-to"];

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "Policies",
    lead: "Arguments for every queue or exchange whose name matches, applied live.",
    actions: actionButton(
      "Add policy",
      {
        title: "Add a policy",
        fields: [
          { name: "name", label: "Name", required: true, half: true },
          { ...vhostField(view.vhost), half: true },
          ...fields({}),
        ],
        verb: "Add",
        run: ({ vhost, name, ...policy }) => create(path`policies/${vhost}/${name}`, policy),
        done: "Added the policy.",
      },
      "primary",
    ),
    source: within("policies", view.vhost),
    columns: [
      {
        title: "Name",
        cell: (/** @type {Api.Policy} */ row) => link(row.name, "policies", row.vhost, row.name),
      },
      ...vhostColumn(view),
      { title: "Pattern", cell: (row) => code(row.pattern) },
      { title: "Applies to", minor: true, cell: target },
      { title: "Definition", minor: true, cell: (row) => pairs(row.definition) },
      { title: "Priority", numeric: true, minor: true, cell: (row) => row.priority },
    ],
    none: "There are no policies.",
  });

/** @type {Page} */
export function detail(view) {
  const [vhost, name] = view.names;
  const resource = path`policies/${vhost}/${name}`;
  return detailPage(view, {
    list: ["policies", "Policies"],
    source: resource,
    title: () => name,
    actions: (/** @type {Api.Policy} */ policy) => [
      actionButton("Edit", {
        title: `Edit policy ${name}`,
        fields: fields(policy),
        verb: "Save",
        run: (values) => put(resource, values),
        done: "Saved the policy.",
      }),
      deleteButton({
        what: `policy ${name}`,
        resource,
        leaveTo: "policies",
        text: "What it matched falls back to the next policy, or to its own arguments.",
      }),
    ],
    facts: (policy) => ({
      "Virtual host": vhostLink(vhost),
      Pattern: code(policy.pattern),
      "Applies to": target(policy),
      Priority: policy.priority,
      Definition: pairs(policy.definition),
    }),
  });
}
