// What the library has put into the page. Each list was cut to fit, and comes with its full count.
import {byId} from "./dom.js";

/**
 * An index into `texts`, which holds each string once.
 * @typedef {number} TextId
 *
 * @typedef {object} Summary
 * @property {TextId} version
 * @property {TextId} title
 * @property {boolean} is_searched
 * @property {boolean} is_selection
 * @property {boolean} has_only_some_files
 * @property {TextId[]} demands
 * @property {number} demand_count
 *
 * A cell has no word if its file has no code of the device's vendor.
 * @typedef {[word: TextId | null, doubt?: TextId]} Cell
 *
 * @typedef {object} Coverage
 * @property {{name: TextId, is_promised: boolean, cell: TextId}[]} devices
 * @property {number} device_count
 * @property {{name: TextId, files: number, cells: Cell[]}[]} rows
 * @property {number} row_count
 *
 * A part comes after its parent, and the release itself has the id 0. It holds `part_count` parts,
 * and `items` images or, if it is a template, kernels.
 * @typedef {[id: number, parent: number, name: TextId, stored: number, decoded: number,
 *            part_count: number, items: number]} PartRow
 *
 * @typedef {object} Sizes
 * @property {number} files
 * @property {number} file_size
 * @property {number} stored_size
 * @property {number} decoded_size
 * @property {PartRow[]} parts
 *
 * @typedef {object} Kernels
 * @property {number} count
 * @property {number} depth How many of the costliest by each measure are among the rows.
 * @property {[name: TextId, template: TextId, file: TextId, target: TextId,
 *             ...costs: (number | null)[]][]} rows
 *
 * @typedef {object} Fault
 * @property {TextId} message
 * @property {TextId} file
 * @property {TextId} place It goes on from the file's name.
 * @property {number} count
 * @property {number} files
 *
 * @typedef {object} FindingGroup
 * @property {TextId} rule
 * @property {boolean} is_error
 * @property {TextId} meaning
 * @property {TextId} advice
 * @property {number} count
 * @property {Fault[]} faults
 *
 * @typedef {object} Findings
 * @property {boolean} passes
 * @property {number} images
 * @property {number} errors
 * @property {number} warnings
 * @property {number} waived
 * @property {FindingGroup[]} groups
 */

/**
 * @type {{summary: Summary, coverage: Coverage, sizes: Sizes, kernels: Kernels,
 *         findings: Findings, texts: string[]}}
 */
export const data = JSON.parse(byId("data").textContent || "");

/**
 * @param {TextId} id
 * @returns {string}
 */
export function text(id) {
    return data.texts[id];
}
