// The tree that the treemap shows: the release, its files, their targets, and their templates.
import {data, text} from "./data.js";
import {counted, naturalOrder, splitPath} from "./words.js";

/**
 * @typedef {"stored" | "decoded"} Measure
 *
 * @typedef {object} Part
 * @property {string} name
 * @property {string} label The name without a file's directory or a template's namespaces.
 * @property {string} contents Such as "12 images".
 * @property {number} stored
 * @property {number} decoded
 * @property {number} depth
 * @property {boolean} isRest It stands for what is no target or template, or for what was cut.
 * @property {number} partCount Including those that were cut.
 * @property {Part[]} parts
 * @property {Part} [parent]
 * @property {number} [hue]
 * @property {string} [onlyTarget] Of a file that has just one.
 */

export const LEVELS = ["release", "file", "target", "template"];
const [FILE, TARGET, TEMPLATE] = [1, 2, 3];

/**
 * Adds one part for all those that the page had no room for, so that the areas add up.
 * @param {Part} parent
 */
function addCutParts(parent) {
    const count = parent.partCount - parent.parts.length;
    if (!count)
        return;
    const left = (/** @type {Measure} */ measure) =>
        parent.parts.reduce((rest, part) => rest - part[measure], parent[measure]);
    const noun = LEVELS[parent.depth + 1];
    const name = counted(count, parent.parts.length ? `smaller ${noun}` : noun);
    parent.parts.push({
        name, label: name, contents: "left out of this page", stored: left("stored"),
        decoded: left("decoded"), depth: parent.depth + 1, isRest: true, partCount: 0, parts: [],
        parent,
    });
}

/**
 * A target has one colour in all files, and the colours follow the GPUs' generations.
 * @param {Part[]} parts Each comes after its parent.
 */
function colour(parts) {
    const targets = parts.filter(part => part.depth === TARGET && !part.isRest);
    const names = [...new Set(targets.map(part => part.name))].sort(naturalOrder);
    const hues = new Map(names.map((name, i) => [name, 260 - 290 * i / names.length]));
    for (const part of targets) {
        for (const each of [part, ...part.parts])
            each.hue = hues.get(part.name);
    }
    for (const file of parts.filter(part => part.depth === FILE)) {
        const own = file.parts.filter(part => !part.isRest);
        if (own.length === 1)
            [file.hue, file.onlyTarget] = [own[0].hue, own[0].name];
    }
}

/**
 * @param {string} name
 * @param {number} depth
 * @returns {string}
 */
function labelOf(name, depth) {
    if (depth === FILE)
        return splitPath(name)[1];
    return depth === TEMPLATE ? name.replace(/^[^<]*::(?=\w+$)/, "") : name;
}

/** @returns {Part} */
export function buildTree() {
    const {files, parts: rows, file_size: fileSize, ...code} = data.sizes;
    /** @type {Part} */
    const root = {
        name: "All files", label: "All files", contents: counted(files, "file"), stored: fileSize,
        decoded: fileSize - code.stored_size + code.decoded_size, depth: 0, isRest: false,
        partCount: files, parts: [],
    };
    const partsById = new Map([[0, root]]);
    for (const [id, parentId, nameId, stored, decoded, partCount, items] of rows) {
        const parent = /** @type {Part} */ (partsById.get(parentId));
        const name = text(nameId), depth = parent.depth + 1;
        const part = {
            name, label: labelOf(name, depth),
            contents: items ? counted(items, depth === TEMPLATE ? "kernel" : "image") : "",
            stored, decoded, depth, isRest: !items, partCount, parts: [], parent,
        };
        parent.parts.push(part);
        partsById.set(id, part);
    }
    const all = [...partsById.values()];
    all.forEach(addCutParts);
    colour(all);
    return root;
}
