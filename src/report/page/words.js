// Numbers and names as people read them. The page is in English whatever the browser's locale.

export const naturalOrder = new Intl.Collator("en", {numeric: true}).compare;
export const number = new Intl.NumberFormat("en").format;

/**
 * @param {number} count
 * @param {string} noun
 * @returns {string}
 */
export function counted(count, noun) {
    return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} size
 * @returns {string}
 */
export function bytes(size) {
    const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let unit = 0;
    while (size / 1024 ** unit >= 1023.95)
        unit++;
    return `${(size / 1024 ** unit).toFixed(unit ? 1 : 0)} ${units[unit]}`;
}

/**
 * @param {number} part
 * @param {number} whole
 * @returns {string}
 */
export function percent(part, whole) {
    const share = whole ? 100 * part / whole : 0;
    return share > 0 && share < 0.1 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/**
 * Similar names often differ at the end, so the middle goes.
 * @param {string} name
 * @param {number} length
 * @returns {string}
 */
export function shorten(name, length) {
    const letters = [...name], end = Math.floor((length - 1) / 2);
    if (letters.length > length)
        letters.splice(length - 1 - end, letters.length - length + 1, "…");
    return letters.join("");
}

/**
 * Breaks a name into lines, but only where it has a separator. What does not fit is cut off.
 * @param {string} name
 * @param {number} width
 * @param {number} most
 * @returns {string[]}
 */
export function wrap(name, width, most) {
    const lines = [""];
    for (const word of name.split(/(?<=[ _:-])|(?=[.<])/)) {
        const line = lines[lines.length - 1];
        const isFull = line && (line + word).trimEnd().length > width;
        if (isFull && lines.length < most && line.trimEnd().length <= width)
            lines.push(word);
        else
            lines[lines.length - 1] += word;
    }
    return lines.map(line => [...line.trimEnd()]).map(letters =>
        (letters.length > width ? [...letters.slice(0, width - 1), "…"] : letters).join(""));
}

/**
 * @param {string} path
 * @returns {[directory: string, name: string]}
 */
export function splitPath(path) {
    const start = path.lastIndexOf("/", path.length - 2) + 1;
    return [path.slice(0, start), path.slice(start)];
}
