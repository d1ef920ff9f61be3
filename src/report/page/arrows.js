// Makes a group of buttons one stop for the Tab key, inside which the arrow keys move.

/** @type {Record<string, [x: number, y: number] | undefined>} */
const DIRECTIONS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};

/**
 * Of the buttons that lie beyond one edge of `from`, finds the nearest that faces it.
 * @param {HTMLElement[]} buttons
 * @param {HTMLElement} from
 * @param {[x: number, y: number]} direction
 * @returns {HTMLElement | undefined}
 */
function neighbour(buttons, from, [x, y]) {
    const a = from.getBoundingClientRect();
    let best, nearest = Infinity;
    for (const button of buttons) {
        const b = button.getBoundingClientRect();
        const gap = x > 0 ? b.left - a.right : x < 0 ? a.left - b.right
                  : y > 0 ? b.top - a.bottom : a.top - b.bottom;
        const overlap = x ? Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top)
                          : Math.min(a.right, b.right) - Math.max(a.left, b.left);
        if (gap > -1 && overlap > 1 && gap < nearest - 1)
            [best, nearest] = [button, gap];
    }
    return best;
}

/** @param {HTMLElement} group */
export function moveByArrows(group) {
    const buttons = () => [...group.querySelectorAll("button")];
    group.addEventListener("focusin", event => {
        for (const button of buttons())
            button.tabIndex = button === event.target ? 0 : -1;
    });
    group.addEventListener("keydown", event => {
        const direction = DIRECTIONS[event.key], all = buttons();
        if (event.altKey || event.metaKey || !direction && !["Home", "End"].includes(event.key))
            return;
        event.preventDefault();
        const from = /** @type {HTMLElement} */ (event.target);
        const next = direction ? neighbour(all, from, direction)
                               : all[event.key === "Home" ? 0 : all.length - 1];
        if (next)
            next.focus();
    });
}
