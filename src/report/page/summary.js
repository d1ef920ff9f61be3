// The head of the page: the release's name, the verdict and the main figures.
import {data, text} from "./data.js";
import {byId, make, say, span} from "./dom.js";
import {bytes, counted, number, percent} from "./words.js";

/**
 * @param {string} name
 * @param {string} value
 * @param {string} detail
 * @returns {HTMLElement}
 */
function figure(name, value, detail) {
    return make("div", {}, make("dt", {}, name), make("dd", {}, span("value", value), " ", detail));
}

/** @returns {HTMLElement} */
function gpuFigure() {
    const cells = data.coverage.devices.map(device => text(device.cell));
    const count = (/** @type {string} */ word) => cells.filter(cell => cell === word).length;
    const words = ["native", "jit", "partial", "none", "unknown"].filter(count);
    return figure("GPUs covered", `${count("native") + count("jit")} of ${cells.length}`,
                  words.map(word => `${count(word)} ${word}`).join(", "));
}

export function showSummary() {
    const {summary, sizes, kernels, findings} = data;
    document.title = `${text(summary.title)}: GPU code report`;
    say("title", text(summary.title));
    say("version", text(summary.version));
    say("scope",
        summary.has_only_some_files && "This page is only about the files that --file chose.",
        summary.is_selection && "Sizes, kernels and findings are of a selection of the images.",
        !summary.is_searched && "Embedded code was not searched for.");

    const tally = [findings.errors && counted(findings.errors, "error"),
                   findings.warnings && counted(findings.warnings, "warning"),
                   findings.waived && `${number(findings.waived)} waived`].filter(Boolean);
    byId("verdict").className = !findings.passes ? "bad" : findings.warnings ? "doubtful" : "good";
    byId("verdict").append(make("strong", {}, findings.passes ? "Passed" : "Failed"), " ",
                           tally.join(", ") || "no findings");

    const share = percent(sizes.stored_size, sizes.file_size);
    const holders = sizes.files === 1 ? "its file" : `its ${number(sizes.files)} files`;
    const decoded = sizes.decoded_size === sizes.stored_size
        ? "not compressed" : `${bytes(sizes.decoded_size)} when decoded`;
    byId("figures").append(
        gpuFigure(),
        figure("Device code", bytes(sizes.stored_size), `${share} of ${holders}`),
        figure("Images", number(findings.images), decoded),
        figure("Kernels", number(kernels.count), "over all targets"));
}
