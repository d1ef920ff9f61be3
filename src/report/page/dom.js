// Making elements. A string only ever becomes a text node, so no name can turn into markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, attributes, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes))
        element.setAttribute(name, value);
    element.append(...children);
    return element;
}

/**
 * @param {string} className
 * @param {(Node | string)[]} children
 * @returns {HTMLSpanElement}
 */
export function span(className, ...children) {
    return make("span", {class: className}, ...children);
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Writes a paragraph of those sentences that apply.
 * @param {string} id
 * @param {(string | false)[]} sentences
 */
export function say(id, ...sentences) {
    byId(id).textContent = sentences.filter(Boolean).join(" ");
}
