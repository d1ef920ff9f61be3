// Shows one part of the tree at a time: as tiles, and as a list that has the tiny ones too.
import {moveByArrows} from "./arrows.js";
import {data} from "./data.js";
import {byId, make, say, span} from "./dom.js";
import {LEVELS, buildTree} from "./parts.js";
import {squarify} from "./squarify.js";
import {bytes, percent, shorten, wrap} from "./words.js";

/**
 * @typedef {import("./parts.js").Part} Part
 * @typedef {import("./squarify.js").Box} Box
 */

// These are in pixels, and agree with the rules for `.tile` in the style sheet.
const TILE_HEADING = 24, TILE_MARGIN = 4, TILE_PADDING = 12, SMALLEST_TILE = 3;
const LINE_HEIGHT = 15, LETTER_WIDTH = 6.7;
// These are in letters and lines.
const LETTERS_IN_LIST = 29, SHORTEST_CUT_NAME = 8, MOST_LINES = 3;

/** @type {{part: Part, measure: import("./parts.js").Measure}} */
const view = {part: buildTree(), measure: "stored"};
/** @type {WeakMap<Element, Part>} */
const partOf = new WeakMap();

/**
 * @param {Part} part
 * @returns {Part[]}
 */
function ranked(part) {
    return [...part.parts].sort((a, b) => b[view.measure] - a[view.measure]);
}

/**
 * A level with nothing to choose from is passed through.
 * @param {Part} part
 * @returns {Part}
 */
function firstChoice(part) {
    const [first, second] = part.parts;
    return first && !second && first.parts.length ? firstChoice(first) : part;
}

/**
 * @param {Part} part
 * @returns {string}
 */
function facts(part) {
    const {parent, stored, decoded} = part;
    return [
        stored === decoded ? bytes(stored) : `${bytes(stored)} stored, ${bytes(decoded)} decoded`,
        parent && parent.parts.length > 1 &&
            `${percent(part[view.measure], parent[view.measure])} of ` +
            (parent.parent ? parent.label : "all files"),
        part.contents,
    ].filter(Boolean).join(" · ");
}

/** @param {Part} part */
function showCaption(part) {
    byId("caption").replaceChildren(span("name", part.name), " ", span("detail", facts(part)));
}

/**
 * @param {HTMLElement} element
 * @param {Part} part
 */
function represent(element, part) {
    partOf.set(element, part);
    element.classList.toggle("rest", part.isRest);
    element.classList.toggle("opens", part.parts.length > 0);
    element.classList.toggle("hued", part.hue !== undefined);
    if (part.hue !== undefined)
        element.style.setProperty("--hue", String(part.hue));
}

/**
 * @param {Part} part
 * @returns {HTMLElement}
 */
function partButton(part) {
    const label = `${part.name}, ${facts(part)}`;
    return make("button", {type: "button", tabindex: "-1", "aria-label": label});
}

/**
 * A name runs over as many lines as the tile has to spare, and otherwise loses its end.
 * @param {Part} part
 * @param {number} width
 * @param {number} height It is 0 for a heading, which has name and size on one line.
 * @returns {HTMLElement}
 */
function tileLabel(part, width, height) {
    const columns = Math.floor((width - TILE_PADDING) / LETTER_WIDTH);
    const lines = Math.floor((height - TILE_PADDING) / LINE_HEIGHT);
    const amount = bytes(part[view.measure]);
    const hasSize = height ? lines > 1 && amount.length <= columns : 2 * amount.length < columns;
    const nameColumns = hasSize && !height ? columns - amount.length - 1 : columns;
    const nameLines = Math.min(Math.max(hasSize ? lines - 1 : lines, 1), MOST_LINES);
    /** @type {(name: string) => string} */
    const fit = name => wrap(name, nameColumns, nameLines).join("\n");
    // A file that is all for one target is best known by that, if its own name is too long.
    const name = fit(fit(part.label).endsWith("…") && part.onlyTarget || part.label);
    if (name.endsWith("…") && nameColumns < SHORTEST_CUT_NAME)
        return span("label");
    return span("label", span("name", name), span("size", hasSize ? amount : ""));
}

/**
 * @param {Part} part
 * @param {Box} box
 * @param {boolean} isPreview It lies inside another tile, and opens that one.
 * @returns {HTMLElement}
 */
function tile(part, {x, y, width, height}, isPreview) {
    const element = isPreview ? span("") : partButton(part);
    element.classList.add("tile");
    represent(element, part);
    Object.assign(element.style,
                  {left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px`});
    const hasPreview = !isPreview && part.parts.length > 0 && width > 110 && height > 80;
    if (width > 40 && height > 22)
        element.append(tileLabel(part, width, hasPreview ? 0 : height));
    if (hasPreview) {
        element.classList.add("framed");
        element.append(span("inside", ...tiles(firstChoice(part), width - 2 * TILE_MARGIN,
                                               height - TILE_HEADING - TILE_MARGIN, true)));
    }
    return element;
}

/**
 * @param {Part} parent
 * @param {number} width
 * @param {number} height
 * @param {boolean} isPreview
 * @returns {HTMLElement[]}
 */
function tiles(parent, width, height, isPreview) {
    const parts = ranked(parent).filter(part => part[view.measure] > 0);
    return squarify(parts.map(part => part[view.measure]), width, height).flatMap((box, i) =>
        Math.min(box.width, box.height) >= SMALLEST_TILE ? [tile(parts[i], box, isPreview)] : []);
}

/**
 * @param {Part} part
 * @returns {HTMLElement}
 */
function rankingRow(part) {
    const row = partButton(part);
    const share = percent(part[view.measure], view.part[view.measure]);
    represent(row, part);
    row.append(span("swatch"), span("name", shorten(part.label, LETTERS_IN_LIST)),
               span("size", bytes(part[view.measure])), span("share", share));
    return row;
}

/**
 * @param {HTMLElement} group
 * @param {HTMLElement[]} buttons
 * @param {Part} [preferred] The part that gets the focus, if the group has it.
 */
function fill(group, buttons, preferred) {
    const focused = group.querySelector(":focus");
    const wanted = preferred || focused && partOf.get(focused);
    const first = buttons.find(button => partOf.get(button) === wanted) || buttons[0];
    group.replaceChildren(...buttons);
    if (first)
        first.tabIndex = 0;
    if (first && focused)
        first.focus();
}

/** @param {Part} [preferred] */
function drawTiles(preferred) {
    const map = byId("treemap");
    fill(map, tiles(view.part, map.clientWidth, map.clientHeight, false), preferred);
}

/**
 * @param {Part} part
 * @returns {Part[]}
 */
function pathTo(part) {
    return part.parent ? [...pathTo(part.parent), part] : [part];
}

/**
 * @param {Part} part
 * @returns {HTMLElement}
 */
function trailStep(part) {
    if (firstChoice(part) === view.part)
        return make("li", part === view.part ? {"aria-current": "location"} : {}, part.label);
    const button = make("button", {type: "button"}, part.label);
    button.addEventListener("click", () => {
        openPart(part);
        const next = byId("size-body").querySelector(".explorer [tabindex='0']");
        /** @type {HTMLElement} */ (next).focus();
    });
    return make("li", {}, button);
}

/** @param {Part} part */
function openPart(part) {
    const before = pathTo(view.part);
    view.part = firstChoice(part);
    const cameFrom = before.find(step => step.parent === view.part);
    byId("trail").replaceChildren(...pathTo(view.part).map(trailStep));
    byId("ranking").scrollTop = 0;
    showCaption(view.part);
    drawTiles(cameFrom);
    fill(byId("ranking"), ranked(view.part).map(rankingRow), cameFrom);
    say("place", `${view.part.label}, by ${LEVELS[view.part.depth + 1]}`);
}

/** @param {HTMLElement} group */
function listen(group) {
    /** @type {(event: Event, selector: string) => Part} */
    const partAt = (event, selector) =>
        partOf.get(/** @type {Element} */ (event.target).closest(selector) || group) || view.part;
    moveByArrows(group);
    group.addEventListener("focusin", event => showCaption(partAt(event, "button")));
    group.addEventListener("mousemove", event => showCaption(partAt(event, ".tile, button")));
    group.addEventListener("mouseleave", () => showCaption(view.part));
    group.addEventListener("click", event => {
        const part = partAt(event, "button");
        (part.parts.length ? openPart : showCaption)(part);
    });
    group.addEventListener("keydown", event => {
        const above = pathTo(view.part).filter(part => firstChoice(part) !== view.part).pop();
        if (above && ["Escape", "Backspace"].includes(event.key))
            openPart(above);
    });
}

export function showSizes() {
    if (!data.sizes.files) {
        byId("size-body").hidden = true;
        say("size-note", "There is no image to measure.");
        return;
    }
    listen(byId("treemap"));
    listen(byId("ranking"));
    byId("measure").hidden = data.sizes.stored_size === data.sizes.decoded_size;
    byId("measure").addEventListener("change", event => {
        const {value} = /** @type {HTMLInputElement} */ (event.target);
        view.measure = value === "stored" ? "stored" : "decoded";
        openPart(view.part);
    });
    openPart(view.part);
    new ResizeObserver(() => drawTiles()).observe(byId("treemap"));
}
