// Small pieces of the page. Text is only ever added as text nodes, so a name cannot inject markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** Spells out control characters, and those that reverse or hide the text around them.
 * @param {string} text */
function visible(text) {
  return text.replace(
    /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (letter) => `\\u{${letter.codePointAt(0)?.toString(16)}}`,
  );
}

/** @template {Element} Parent @param {Parent} parent @param {Child[]} children */
function filled(parent, children) {
  for (const child of children) {
    if (child) parent.append(typeof child === "string" ? visible(child) : child);
  }
  return parent;
}

/** @param {string} selector a tag and its classes: "div.card.wide" @param {...Child} children */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.classList.add(...classes);
  return filled(element, children);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...Child} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return filled(element, children);
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Rounds as the command does, with a tie going to the even digit. Math.round and toPrecision round it up.
 * @param {number} value @param {number} decimals */
function rounded(value, decimals = 0) {
  const scaled = value * 10 ** decimals;
  const isTie = scaled - Math.floor(scaled) === 0.5;
  return (isTie ? 2 * Math.round(scaled / 2) : Math.round(scaled)) / 10 ** decimals;
}

/** As the command writes sizes: "12.8 GiB". @param {number} bytes */
function size(bytes) {
  if (bytes < 1024) return `${bytes} ${bytes === 1 ? "byte" : "bytes"}`;
  let scaled = bytes / 1024;
  let unit = 0;
  for (; scaled >= 1023.5; unit++) scaled /= 1024;
  return `${rounded(scaled, scaled >= 100 ? 0 : scaled >= 10 ? 1 : scaled >= 1 ? 2 : 3)} ${"KMGTPE"[unit]}iB`;
}

/** "234 MiB", or "~234 MiB" for an estimate. @param {Amount} amount */
function amountText({ bytes, estimated }) {
  return (estimated ? "~" : "") + size(bytes);
}

/** "+/-12 MiB", or nothing if the error is under half a percent, as in the text. @param {Site[]} sites */
function errorText(sites) {
  const variance = sites.reduce((sum, site) => sum + site.variance, 0);
  const error = Math.floor(Math.min(data.deviations_in_error * Math.sqrt(variance), 1e18));
  return error > Math.floor(sumOf(sites).bytes / 200) ? `+/-${size(error)}` : "";
}

/** @param {number} share */
function percent(share) {
  if (!Number.isFinite(share)) return "–";
  return share > 0 && share < 0.005 ? "<1%" : `${rounded(100 * share)}%`;
}

/** @param {number} seconds */
function duration(seconds) {
  if (seconds > 0 && seconds < 0.1) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  return `${seconds < 1000 ? Number(seconds.toPrecision(3)) : Math.round(seconds)} s`;
}

/** @param {{kind: string, device: ?number}} owner */
function memoryName({ kind, device }) {
  return `${kind} memory${device === null ? "" : ` on device ${device}`}`;
}

/** @param {string} title @param {Child} aside @param {...Child} children */
function card(title, aside, ...children) {
  return el("section.card", el("header", el("h2", title), aside), ...children);
}

/** @param {...[swatch: string, label: Child]} entries */
function legend(...entries) {
  return el("span.legend", ...entries.map(([swatch, label]) => el("span", el(`i.${swatch}`), label)));
}

/** Bars drawn over each other. @param {...[name: string, share: number]} layers */
function bar(...layers) {
  return el(
    "span.bar",
    ...layers.map(([name, share]) => {
      const layer = el(`i.${name}`);
      layer.style.width = share > 0 ? `max(2px, ${100 * Math.min(share, 1)}%)` : "0";
      return layer;
    }),
  );
}

/** Builds the first `first` items now and more at each click of a button, so that a long list opens quickly.
 * @template Item
 * @param {HTMLElement} list @param {Item[]} items @param {number} first
 * @param {(item: Item, index: number) => Element} build
 * @returns {HTMLElement} the button that shows more */
function fillGradually(list, items, first, build) {
  const more = el("button.more");
  let built = 0;
  const buildMore = (/** @type {number} */ count) => {
    for (const item of items.slice(built, built + count)) list.append(build(item, built++));
    more.textContent = `Show more (${(items.length - built).toLocaleString("en")} left)`;
    more.hidden = built === items.length;
  };
  more.addEventListener("click", () => {
    const known = built;
    buildMore(Math.max(4 * first, built));
    // The button moves away or vanishes, so the keyboard goes on from the first new item.
    const item = /** @type {HTMLElement} */ (list.children[known]);
    for (const box of list.querySelectorAll(".sized")) drawings.get(box)?.();
    const control = /** @type {?HTMLElement} */ (item.querySelector("summary, button, [tabindex]"));
    if (!control) item.tabIndex = -1;
    (control ?? item).focus();
  });
  buildMore(first);
  return more;
}

/** @template Item @param {Item[]} items @param {number} first
 * @param {(item: Item, index: number) => Element} build */
function gradualList(items, first, build) {
  const list = el("div.list");
  return el("div", list, fillGradually(list, items, first, build));
}

/** A heading that begins with ">" marks a column of numbers.
 * @template Item @param {string[]} headings @param {Item[]} items @param {number} first
 * @param {(item: Item) => Child[]} cells */
function table(headings, items, first, cells) {
  const align = headings.map((heading) => (heading.startsWith(">") ? ".number" : ""));
  const head = el(
    "tr",
    ...headings.map((heading, column) => el(`th${align[column]}`, heading.replace(">", ""))),
  );
  const body = el("tbody");
  const more = fillGradually(body, items, first, (item) =>
    el("tr", ...cells(item).map((cell, column) => el(`td${align[column]}`, cell))),
  );
  return el("div.scrolls", el("table", el("thead", head), body), more);
}

/** A <details> element whose content is built when it is first opened.
 * @param {string} selector @param {HTMLElement} summary @param {() => Child[]} content */
function disclosure(selector, summary, content, open = false) {
  const details = el(selector, summary);
  if (open) {
    details.setAttribute("open", "");
    return filled(details, content());
  }
  details.addEventListener("toggle", () => filled(details, content()), { once: true });
  return details;
}

/** @param {string} selector @param {() => void} action @param {...Child} children */
function button(selector, action, ...children) {
  const element = el(`button.${selector}`, ...children);
  element.addEventListener("click", action);
  return element;
}

/** Of buttons that choose one thing, shows which is chosen. @param {Iterable<Element>} all @param {?Element} chosen */
function markChosen(all, chosen) {
  for (const each of all) each.setAttribute("aria-pressed", String(each === chosen));
}

/** Text that a screen reader reads out when it changes. @param {...Child} children */
function readout(...children) {
  const element = el("p.caption.readout", ...children);
  element.setAttribute("aria-live", "polite");
  return element;
}

/** @type {WeakMap<Element, () => void>} */
const drawings = new WeakMap();
const resizes = new ResizeObserver((entries) =>
  requestAnimationFrame(() => entries.forEach(({ target }) => drawings.get(target)?.())),
);

/** A box that draws itself for its width in pixels, so that text and lines are not scaled down on a phone.
 * @param {string} selector @param {(width: number) => Element} draw */
function sizedBox(selector, draw) {
  const box = el(`${selector}.sized`);
  let drawnWidth = 0;
  drawings.set(box, () => {
    if (!box.isConnected) return resizes.unobserve(box);
    if (box.clientWidth !== drawnWidth)
      box.replaceChildren(draw(Math.max((drawnWidth = box.clientWidth), 200)));
  });
  resizes.observe(box);
  return box;
}

/** Replaces what `parent` shows, and draws the new sized boxes at once. @param {Element} parent @param {Child[]} children */
function show(parent, children) {
  parent.replaceChildren();
  filled(parent, children);
  for (const box of parent.querySelectorAll(".sized")) drawings.get(box)?.();
}

/** Lets the keyboard move through `count` items of a drawing.
 * @param {HTMLElement} element @param {string} label @param {number} count
 * @param {{current: () => number, choose: (index: number) => void, rowLength: () => number}} cursor */
function steerByKeys(element, label, count, { current, choose, rowLength }) {
  element.tabIndex = 0;
  element.setAttribute("role", "application");
  element.setAttribute("aria-label", `${label}. The arrow keys move through it.`);
  element.addEventListener("keydown", (event) => {
    /** @type {Record<string, number>} */
    const steps = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -rowLength(),
      ArrowDown: rowLength(),
      Home: -count,
      End: count,
    };
    if (!Object.hasOwn(steps, event.key) || count === 0) return;
    event.preventDefault();
    choose(Math.min(Math.max(current() + steps[event.key], 0), count - 1));
  });
}
