// Builds elements and updates them in place. Strings only ever become text nodes or attribute values.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** The handlers that `patch` carries over to the element that it keeps. */
const HANDLERS = /** @type {const} */ (["onclick", "onpointerenter", "onpointerleave", "onfocus", "onblur"]);

/** @param {Content} content @returns {Node[]} */
function nodes(content) {
  if (Array.isArray(content)) return content.flatMap(nodes);
  if (content === false || content === null || content === undefined) return [];
  return [content instanceof Node ? content : new Text(String(content))];
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Content} content */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value || value === 0 || value === "")
      element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(content));
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} [attributes] @param {...Content} content */
export const h = (tag, attributes = {}, ...content) => fill(document.createElement(tag), attributes, content);

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {...Content} content */
export const svg = (tag, attributes, ...content) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);

/** @param {...(string | false | undefined)} names */
export const classes = (...names) => names.filter(Boolean).join(" ");

/**
 * Makes `parent` hold `content`, keeping the nodes that it has where it can, and with them focus and selection.
 * @param {Element} parent @param {...Content} content
 */
export function patch(parent, ...content) {
  const [old, wanted] = [[...parent.childNodes], nodes(content)];
  for (const extra of old.slice(wanted.length)) extra.remove();
  wanted.forEach((node, index) => {
    const kept = old[index];
    if (!kept) parent.append(node);
    else if (kept.nodeName !== node.nodeName) kept.replaceWith(node);
    else if (kept instanceof Element)
      update(/** @type {HTMLElement} */ (kept), /** @type {HTMLElement} */ (node));
    else if (kept.nodeValue !== node.nodeValue) kept.nodeValue = node.nodeValue;
  });
}

/** @param {HTMLElement} kept @param {HTMLElement} model */
function update(kept, model) {
  for (const name of kept.getAttributeNames()) if (!model.hasAttribute(name)) kept.removeAttribute(name);
  for (const { name, value } of model.attributes)
    if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  for (const name of HANDLERS) Object.assign(kept, { [name]: model[name] });
  patch(kept, [...model.childNodes]);
}
