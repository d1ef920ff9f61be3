// What `verify` found, by rule, and what was demanded of the release.
import {data, text} from "./data.js";
import {byId, make, span} from "./dom.js";
import {counted, number} from "./words.js";

// A group with more faults than this starts closed.
const MOST_FAULTS_OPEN = 12;

/**
 * @param {import("./data.js").Fault} fault
 * @returns {HTMLElement}
 */
function faultItem({message, file, place, count, files}) {
    const inFiles = files > 1 ? ` in ${counted(files, "file")}` : "";
    const repeats = count > 1 ? `${number(count)} times${inFiles}, first in ` : "In ";
    return make("li", {}, span("message", text(message)), " ",
                span("detail", repeats, text(file), text(place)));
}

/**
 * @param {import("./data.js").FindingGroup} group
 * @returns {HTMLElement}
 */
function findingGroup(group) {
    const severity = group.is_error ? "error" : "warning";
    const cut = group.faults.reduce((rest, fault) => rest - fault.count, group.count);
    const items = group.faults.map(faultItem);
    if (cut)
        items.push(make("li", {class: "detail"}, `Left out: ${counted(cut, `more ${severity}`)}.`));
    const details = make("details", {class: "card finding"},
        make("summary", {}, span(`cell ${severity}`, counted(group.count, severity)), " ",
             span("rule", text(group.rule)), " ", span("detail", text(group.meaning))),
        make("ul", {}, ...items),
        make("p", {class: "advice"}, make("strong", {}, "What to do: "), text(group.advice)));
    details.open = group.faults.length <= MOST_FAULTS_OPEN;
    return details;
}

export function showFindings() {
    const {groups, images, waived} = data.findings, {demands, demand_count: count} = data.summary;
    byId("finding-groups").append(...groups.map(findingGroup));
    if (!groups.length) {
        byId("finding-groups").append(make("p", {class: "card clean"},
            span("cell good", "no findings"), ` ${counted(images, "image")} checked.`));
    }
    byId("findings-note").append(
        "Structure, hashes, payloads, labels and kernels were checked", count ? ", with" : "",
        ...demands.flatMap(demand => [" ", make("code", {}, text(demand))]),
        count > demands.length ? ` and ${counted(count - demands.length, "more option")}.` : ".",
        waived ? ` Waived: ${counted(waived, "finding")}.` : "");
}
