// The page's sections, in the order of the menu.

import * as bindings from "./pages/bindings.js";
import * as channels from "./pages/channels.js";
import * as connections from "./pages/connections.js";
import * as consumers from "./pages/consumers.js";
import * as definitions from "./pages/definitions.js";
import * as exchanges from "./pages/exchanges.js";
import * as explain from "./pages/explain.js";
import * as limits from "./pages/limits.js";
import * as map from "./pages/map.js";
import * as overview from "./pages/overview.js";
import * as policies from "./pages/policies.js";
import * as queues from "./pages/queues.js";
import * as retained from "./pages/retained.js";
import * as sessions from "./pages/sessions.js";
import * as tap from "./pages/tap.js";
import * as users from "./pages/users.js";
import * as vhosts from "./pages/vhosts.js";

/**
 * @typedef {object} Section
 * @property {string} id Its address and its icon.
 * @property {string} title
 * @property {{ main: Page, detail?: Page }} pages
 * @property {"one" | "any"} [vhosts] Whether it shows one virtual host, or can also show all.
 * @property {string} [tag] The user tag that it needs.
 */

/** @type {Record<string, Section[]>} */
export const MENU = {
  Watch: [
    { id: "overview", title: "Overview", pages: overview },
    { id: "map", title: "Map", pages: map, vhosts: "one" },
    { id: "explain", title: "Explain", pages: explain, vhosts: "one" },
    { id: "tap", title: "Tap", pages: tap, vhosts: "one" },
  ],
  Routing: [
    { id: "exchanges", title: "Exchanges", pages: exchanges, vhosts: "any" },
    { id: "bindings", title: "Bindings", pages: bindings, vhosts: "any" },
    { id: "queues", title: "Queues", pages: queues, vhosts: "any" },
    { id: "retained", title: "Retained messages", pages: retained, vhosts: "one" },
  ],
  Clients: [
    { id: "connections", title: "Connections", pages: connections, vhosts: "any" },
    { id: "channels", title: "Channels", pages: channels, vhosts: "any" },
    { id: "consumers", title: "Consumers", pages: consumers, vhosts: "any" },
    { id: "sessions", title: "MQTT sessions", pages: sessions, vhosts: "any" },
  ],
  Admin: [
    { id: "vhosts", title: "Virtual hosts", pages: vhosts, tag: "administrator" },
    { id: "users", title: "Users", pages: users, tag: "administrator" },
    { id: "policies", title: "Policies", pages: policies, vhosts: "any", tag: "policymaker" },
    { id: "limits", title: "Limits", pages: limits, tag: "administrator" },
    { id: "definitions", title: "Definitions", pages: definitions, vhosts: "any", tag: "administrator" },
  ],
};
