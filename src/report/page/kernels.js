// The table of the costliest kernels. A row stands for a template or for one kernel, and shows its
// costliest instance and target, by the column that the table is sorted by.
import {data, text} from "./data.js";
import {byId, make, say, span} from "./dom.js";
import {bytes, counted, naturalOrder, number} from "./words.js";

/**
 * @typedef {object} Kernel
 * @property {string} name
 * @property {string} template
 * @property {string} file
 * @property {string} target
 * @property {(number | null)[]} costs
 */

// These are in the order of a row's costs.
const COSTS = [
    {title: "Code", help: "Bytes of code, decoded", format: bytes},
    {title: "Registers", help: "Vector registers, or registers per thread", format: number},
    {title: "Spills", help: "Spilled scalar and vector registers", format: number},
    {title: "Scratch", help: "Scratch memory or stack for each work-item", format: bytes},
    {title: "Shared", help: "LDS or shared memory for each work-group", format: bytes},
];
// A name has a return type, a stem that is worth stressing, and then its arguments.
const NAME_PARTS = /^(void |)((?:\(anonymous namespace\)|[^<(])*)(.*)$/s;
const FIRST_ROWS = 12, MORE_ROWS = 50;

/** @type {Kernel[]} */
const allKernels = data.kernels.rows.map(([name, template, file, target, ...costs]) =>
    ({name: text(name), template: text(template), file: text(file), target: text(target), costs}));
const shownCosts = [...COSTS.keys()].filter(i => allKernels.some(({costs}) => costs[i] !== null));
const listing = {sortedBy: shownCosts[0] || 0, limit: FIRST_ROWS};
const nameFilter = /** @type {HTMLInputElement} */ (byId("kernel-filter"));
const targetFilter = /** @type {HTMLSelectElement} */ (byId("kernel-target"));
const byTemplate = /** @type {HTMLInputElement} */ (byId("by-template"));

/**
 * Only machine code has a number of registers.
 * @param {Kernel} kernel
 * @returns {boolean}
 */
function isMachineCode(kernel) {
    return kernel.costs[1] !== null;
}

/** @returns {Kernel[]} */
function matchingKernels() {
    const words = nameFilter.value.toLowerCase().split(/\s+/);
    const matches = allKernels.filter(({name, file, target}) =>
        (!targetFilter.value || target === targetFilter.value) &&
        words.every(word => `${name} ${file}`.toLowerCase().includes(word)));
    /** @type {(a: Kernel, b: Kernel, cost: number) => number} */
    const compare = (a, b, cost) => (b.costs[cost] || 0) - (a.costs[cost] || 0);
    matches.sort((a, b) => compare(a, b, listing.sortedBy) || compare(a, b, 0));
    const seen = new Set();
    const key = byTemplate.checked ? "template" : "name";
    // The text of PTX is larger than its machine code, and would take every row from it.
    const compiled = new Set(matches.filter(isMachineCode).map(kernel => kernel[key]));
    return matches.filter(kernel => isMachineCode(kernel) || !compiled.has(kernel[key]))
        .filter(kernel => !seen.has(kernel[key]) && seen.add(kernel[key]));
}

/**
 * @param {Kernel} kernel
 * @param {number} cost
 * @param {number} most
 * @returns {HTMLElement}
 */
function costCell(kernel, cost, most) {
    const value = kernel.costs[cost];
    if (value === null)
        return make("td", {class: "cost unstated"}, span("unseen", "not stated"));
    if (!value)
        return make("td", {class: "cost zero"}, "0");
    const cell = make("td", {class: "cost"}, COSTS[cost].format(value));
    if (cost === listing.sortedBy) {
        cell.classList.add("sorted");
        cell.style.setProperty("--share", String(value / most));
    }
    return cell;
}

/**
 * @param {Kernel} kernel
 * @param {number} most
 * @returns {HTMLElement}
 */
function kernelRow(kernel, most) {
    const [, type, stem, rest] = NAME_PARTS.exec(kernel.name) || [];
    const name = make("summary", {}, span("type", type), span("stem", stem), rest);
    const details = make("details", {}, name, span("detail", `in ${kernel.file}`));
    return make("tr", {}, make("th", {scope: "row"}, details), make("td", {}, kernel.target),
                ...shownCosts.map(cost => costCell(kernel, cost, most)));
}

/** @param {number} limit */
function listKernels(limit) {
    const matches = matchingKernels(), shown = matches.slice(0, limit);
    const most = shown.length && shown[0].costs[listing.sortedBy] || 0;
    listing.limit = limit;
    byId("kernel-rows").replaceChildren(...shown.map(kernel => kernelRow(kernel, most)));
    byId("more-kernels").hidden = shown.length === matches.length;
    const noun = byTemplate.checked ? "template" : "kernel";
    say("kernel-count", !matches.length && "No listed kernel matches",
        matches.length > 0 && `${number(shown.length)} of ${counted(matches.length, noun)}`);
    byId("kernel-columns").querySelectorAll(".cost").forEach((heading, i) => {
        const order = shownCosts[i] === listing.sortedBy ? "descending" : "none";
        heading.setAttribute("aria-sort", order);
    });
}

/**
 * @param {number} cost
 * @returns {HTMLElement}
 */
function costHeading(cost) {
    const button = make("button", {type: "button", title: COSTS[cost].help}, COSTS[cost].title);
    button.addEventListener("click", () => {
        listing.sortedBy = cost;
        listKernels(listing.limit);
    });
    return make("th", {scope: "col", class: "cost"}, button);
}

export function showKernels() {
    const {count, depth} = data.kernels;
    const targets = [...new Set(allKernels.map(kernel => kernel.target))].sort(naturalOrder);
    byId("kernels-body").hidden = !count;
    say("kernels-note",
        !count && "No kernel was found.",
        count > 0 && "A row shows the instance and target that cost most, of machine code if any.",
        count > allKernels.length &&
            `Of ${counted(count, "kernel")}, this page has ${number(allKernels.length)}: for ` +
            `each column the ${number(depth)} costliest, and up to as many that are the ` +
            "costliest of their template and target. The filter searches only those.");
    byTemplate.checked = allKernels.some(({name, template}) => name !== template);
    byId("by-template-label").hidden = !byTemplate.checked;
    byTemplate.addEventListener("change", () => listKernels(FIRST_ROWS));
    targetFilter.append(...targets.map(target => make("option", {value: target}, target)));
    byId("kernel-columns").append(...shownCosts.map(costHeading));
    nameFilter.addEventListener("input", () => listKernels(FIRST_ROWS));
    targetFilter.addEventListener("change", () => listKernels(FIRST_ROWS));
    byId("more-kernels").addEventListener("click", () => {
        const firstNew = listing.limit;
        listKernels(listing.limit + MORE_ROWS);
        byId("kernel-rows").querySelectorAll("summary")[firstNew].focus();
    });
    listKernels(FIRST_ROWS);
}
