// Asks for a user name and password.

import { ApiError, get } from "../api.js";
import { forgetLogin, rememberLogin } from "../session.js";
import { h } from "../ui/dom.js";
import { form, submitButton } from "../ui/form.js";
import { brand } from "../ui/icons.js";

/** @type {import("../ui/form.js").Field[]} */
const FIELDS = [
  { name: "name", label: "User name", required: true, autocomplete: "username" },
  { name: "password", label: "Password", type: "password", autocomplete: "current-password" },
];

/** @param {Record<string, string>} values @returns {Promise<Api.User>} */
async function signIn({ name, password }) {
  rememberLogin(name, password);
  try {
    return await get("whoami");
  } catch (error) {
    forgetLogin();
    const refused = error instanceof ApiError && error.status === 401;
    throw refused ? new Error(`The broker refused this login: ${error.message}`) : error;
  }
}

/** @returns {Promise<Api.User>} */
export const login = () =>
  new Promise((resolve) => {
    const fields = form(FIELDS, submitButton("Sign in"), (values) => signIn(values).then(resolve));
    const lead = h("p", { class: "muted" }, "One broker for AMQP, MQTT and STOMP.");
    document.body.replaceChildren(
      h("main", { class: "login" }, h("div", { class: "panel" }, h("h1", {}, brand()), lead, fields)),
    );
    fields.querySelector("input")?.focus();
  });
