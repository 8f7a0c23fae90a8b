// Calls to the management API.

import { authorization, session, signOut } from "./session.js";

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} reason */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/**
 * A template tag that percent-encodes each name.
 * @param {TemplateStringsArray} parts @param {...string} names
 */
export const path = (parts, ...names) => String.raw(parts, ...names.map(encodeURIComponent));

/** A collection, narrowed to one virtual host if one is given. @param {string} collection @param {string} vhost */
export const within = (collection, vhost) => (vhost ? collection + path`/${vhost}` : collection);

/** @param {string} method @param {string} resource @param {RequestInit} options */
async function send(method, resource, options) {
  // A browser resolves these before it sends, so the call would reach some other object.
  if (/\/\.\.?(\/|$)/.test(resource.split("?")[0])) {
    throw new ApiError(400, 'A browser cannot address a name that is "." or "..". Use the command line.');
  }
  const headers = {
    Authorization: authorization() ?? "",
    "Content-Type": "application/json",
    "X-Requested-With": "fetch",
  };
  const response = await fetch(`api/${resource}`, { method, headers, cache: "no-store", ...options }).catch(
    () => {
      throw new ApiError(0, "The broker does not answer.");
    },
  );
  if (response.ok) return response;
  // 401 also means "not for you", so only whoami can tell that the login is no longer good.
  if (response.status === 401 && session.user.name) {
    if (resource === "whoami") signOut();
    else await send("GET", "whoami", {});
  }
  const problem = await response.json().catch(() => ({}));
  const reason = problem.reason === "Not Found" ? "It does not exist, or no longer does." : problem.reason;
  throw new ApiError(response.status, reason ?? `The broker answered ${response.status}.`);
}

/** A `Blob` is sent as it is. @param {string} method @returns {(resource: string, body?: object) => Promise<any>} */
function caller(method) {
  return async (resource, body) => {
    const response = await send(method, resource, {
      body: body instanceof Blob ? body : JSON.stringify(body),
    });
    return JSON.parse((await response.text()) || "null");
  };
}

export const [get, put, post, remove] = ["GET", "PUT", "POST", "DELETE"].map(caller);

/** A PUT that refuses to replace what is there. @param {string} resource @param {object} body */
export async function create(resource, body) {
  try {
    await get(resource);
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return put(resource, body);
    throw error;
  }
  throw new ApiError(409, "That name is taken.");
}

/** An answer byte for byte: parsing would round large integers. @param {string} resource */
export const download = async (resource) => (await send("GET", resource, {})).blob();

/** Opens an endless answer, whose lines then come in batches. @param {string} resource @param {AbortSignal} signal */
export async function stream(resource, signal) {
  const { body } = await send("GET", resource, { signal });
  const reader = /** @type {ReadableStream} */ (body).pipeThrough(new TextDecoderStream()).getReader();
  return (async function* () {
    let rest = "";
    for (let read; !(read = await reader.read()).done;) {
      const lines = (rest + read.value).split("\n");
      rest = lines.pop() ?? "";
      yield lines.filter((line) => line.trim());
    }
  })();
}
