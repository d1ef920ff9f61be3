// The squarified layout of Bruls, Huizing and van Wijk: tiles are laid in strips along the shorter
// side, and a strip takes tiles for as long as that makes its worst tile more like a square.

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

/**
 * @param {number[]} sizes Positive, and best with the largest first.
 * @param {number} width
 * @param {number} height
 * @returns {Box[]}
 */
export function squarify(sizes, width, height) {
    const scale = width * height / sizes.reduce((sum, size) => sum + size, 0);
    const areas = sizes.map(size => size * scale);
    const free = {x: 0, y: 0, width, height};
    /** @type {Box[]} */
    const boxes = [];
    while (boxes.length < areas.length) {
        const isColumn = free.width >= free.height;
        const length = isColumn ? free.height : free.width;
        const strip = takeStrip(areas, boxes.length, length);
        const depth = strip.reduce((sum, area) => sum + area, 0) / length;
        let along = 0;
        for (const area of strip) {
            const extent = area / depth;
            boxes.push(isColumn ? {x: free.x, y: free.y + along, width: depth, height: extent}
                                : {x: free.x + along, y: free.y, width: extent, height: depth});
            along += extent;
        }
        free[isColumn ? "x" : "y"] += depth;
        free[isColumn ? "width" : "height"] -= depth;
    }
    return boxes;
}

/**
 * @param {number[]} areas
 * @param {number} start
 * @param {number} length
 * @returns {number[]}
 */
function takeStrip(areas, start, length) {
    let end = start, sum = 0, least = Infinity, most = 0, best = Infinity;
    for (; end < areas.length; end++) {
        sum += areas[end];
        least = Math.min(least, areas[end]);
        most = Math.max(most, areas[end]);
        const square = (sum / length) ** 2;
        const worst = Math.max(most / square, square / least);
        if (worst > best)
            break;
        best = worst;
    }
    return areas.slice(start, end);
}
