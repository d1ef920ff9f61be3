// The coverage table: a column for each GPU, and a row for the release and for each of its files.
import {data, text} from "./data.js";
import {byId, make, say, span} from "./dom.js";
import {counted, splitPath} from "./words.js";

/** @typedef {import("./data.js").Cell} Cell */

/**
 * Puts the columns of the promised GPUs first.
 * @template T
 * @param {T[]} columns
 * @returns {T[]}
 */
function promisedFirst(columns) {
    return [true, false].flatMap(wanted =>
        columns.filter((_, i) => data.coverage.devices[i].is_promised === wanted));
}

/**
 * @param {Cell} cell
 * @returns {HTMLElement}
 */
function coverageCell([word, doubt]) {
    if (word === null)
        return make("td", {class: "other-vendor"}, span("unseen", "no code of this vendor"));
    if (doubt === undefined)
        return make("td", {}, span(`cell ${text(word)}`, text(word)));
    return make("td", {title: text(doubt)}, span("cell doubtful", `${text(word)}?`));
}

/**
 * @param {string} name
 * @param {string} detail
 * @param {Cell[]} cells
 * @returns {HTMLElement}
 */
function coverageRow(name, detail, cells) {
    const heading = make("th", {scope: "row"}, span("name", name), " ", span("detail", detail));
    return make("tr", {}, heading, ...promisedFirst(cells).map(coverageCell));
}

export function showCoverage() {
    const {devices, rows, device_count: deviceCount, row_count: rowCount} = data.coverage;
    const columns = promisedFirst(devices).map(device => make("th", {scope: "col"},
        ...device.is_promised ? [span("promise", "promised"), " "] : [], text(device.name)));
    const fileRows = rows.map(row => {
        const [directory, name] = splitPath(text(row.name));
        const files = row.files > 1 ? counted(row.files, "file") : "";
        return coverageRow(name, [files, directory].filter(Boolean).join(" in "), row.cells);
    });
    byId("coverage-table").append(
        make("thead", {}, make("tr", {}, make("th", {scope: "col"}, "File"), ...columns)),
        make("tbody", {class: "release"},
             coverageRow(data.summary.has_only_some_files ? "Chosen files" : "Whole release", "",
                         devices.map(device => [device.cell]))),
        make("tbody", {}, ...fileRows));
    byId("coverage-body").hidden = !devices.length;

    const cells = rows.flatMap(row => row.cells);
    const doubts = new Set(cells.flatMap(([, doubt]) => doubt === undefined ? [] : [text(doubt)]));
    say("coverage-note",
        !devices.length && "No image names a GPU.",
        devices.some(device => text(device.cell) === "unknown") &&
            "Where it says unknown, some code could not be read.",
        cells.some(([word]) => word === null) &&
            "A dash means that the file has no code of that GPU's vendor.",
        doubts.size > 0 && `A question mark means that ${[...doubts].join("; or that ")}.`,
        deviceCount > devices.length &&
            `Left out: ${counted(deviceCount - devices.length, "more GPU")}.`,
        rowCount > rows.length &&
            `Left out: ${counted(rowCount - rows.length, "more row")}. The first row counts them.`);
}
