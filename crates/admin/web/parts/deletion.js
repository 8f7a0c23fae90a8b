// The question that comes before every deletion.

import { remove } from "../api.js";
import { go } from "../router.js";
import { actionButton } from "../ui/dialog.js";

/**
 * @typedef {object} Deletion
 * @property {string} what As in "queue orders".
 * @property {string} resource
 * @property {string} text What follows from it.
 * @property {string} [verb]
 * @property {string} [done]
 * @property {string} [leaveTo] The section to go to, from the page of what is gone.
 * @property {boolean} [small]
 */

/** @param {Deletion} deletion */
export const deleteButton = ({ what, resource, text, verb = "Delete", done = "Deleted", leaveTo, small }) =>
  actionButton(
    verb,
    {
      title: `${verb} ${what}?`,
      text,
      verb,
      destructive: true,
      run: () => remove(resource),
      done: `${done} ${what}.`,
      after: leaveTo ? () => go(leaveTo) : undefined,
    },
    small ? "small quiet" : "",
  );
