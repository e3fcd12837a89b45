// The icicle chart: each frame is a box as wide as the bytes allocated under it, above the frames that it calls.

const narrowestBox = 0.004;

/** @param {Group} group @param {number} total */
function boxFacts(group, total) {
  const amount = `${amountText(group)} ${errorText(group.sites)}`.trim();
  return `${group.frame ? frameText(group.frame) : "all"}: ${amount}, ${percent(group.bytes / total)}`;
}

/** Gives the chart one Tab stop, which the arrow keys move from box to box. @param {HTMLElement} chart */
function steerIcicle(chart) {
  chart.addEventListener("keydown", (event) => {
    const boxes = /** @type {HTMLElement[]} */ ([...chart.querySelectorAll(".box")]);
    const placed = boxes.map((box) => ({ box, place: box.getBoundingClientRect() }));
    const here = placed.find(({ box }) => box === event.target)?.place;
    if (!here) return;
    const rowAt = (/** @type {number} */ offset) =>
      placed.filter(({ place }) => Math.round((place.top - here.top) / here.height) === offset);
    const overlaps = (/** @type {{place: DOMRect}} */ { place }) =>
      place.left < here.right - 0.5 && place.right > here.left + 0.5;
    /** @type {Record<string, {box: HTMLElement} | undefined>} */
    const targets = {
      ArrowLeft: rowAt(0).findLast(({ place }) => place.left < here.left),
      ArrowRight: rowAt(0).find(({ place }) => place.left > here.left),
      ArrowUp: rowAt(-1).find(overlaps),
      ArrowDown: rowAt(1).find(overlaps),
      Home: placed[0],
    };
    if (!Object.hasOwn(targets, event.key)) return;
    event.preventDefault();
    const next = targets[event.key]?.box;
    if (!next) return;
    for (const { box } of placed) box.tabIndex = box === next ? 0 : -1;
    next.focus();
  });
}

/** @param {Profile} profile */
function icicleCard(profile) {
  const matching = matchingSites(profile);
  if (matching.length === 0) return null;
  const total = sumOf(matching).bytes;
  const chart = el("div.icicle");
  steerIcicle(chart);
  const hint =
    "Callers are above the frames that they call. Choose a box to zoom in, and a box above it to zoom out. " +
    "The arrow keys move between boxes.";
  const caption = readout(hint);
  const withRuntimes = /** @type {HTMLInputElement} */ (el("input"));
  withRuntimes.type = "checkbox";
  let hidden = 0;

  /** @param {Group[]} lineage from the root to this box */
  const box = (lineage) => {
    const group = lineage[lineage.length - 1];
    const { frame, estimated } = group;
    const look = frame && search.frames.has(frame) ? "found" : `hue-${(frame?.line ?? 0) % 4}`;
    const element = button(
      `box.${look}`,
      () => draw(lineage).focus(),
      frame ? functionView(frame) : el("b", "all"),
      frame?.name && el("span", frame.location),
      el("span", amountText({ bytes: group.bytes, estimated })),
    );
    element.tabIndex = -1;
    element.setAttribute("aria-label", visible(boxFacts(group, total)));
    for (const type of ["pointerenter", "focus"])
      element.addEventListener(type, () => show(caption, [boxFacts(group, total)]));
    return element;
  };

  /** The boxes under the last of `lineage`. @param {Group[]} lineage @param {number} fullWidth in bytes @returns {HTMLElement} */
  const callees = (lineage, fullWidth) => {
    const parent = lineage[lineage.length - 1];
    const row = el("div.callees");
    for (const group of groupsAt(parent.sites, lineage.length - 1)) {
      if (!group.frame) continue;
      if (group.bytes / fullWidth < narrowestBox) {
        hidden++;
        continue;
      }
      const column = el("div", box([...lineage, group]), callees([...lineage, group], fullWidth));
      column.style.width = `${(100 * group.bytes) / parent.bytes}%`;
      row.append(column);
    }
    return row;
  };

  /** Gives the last of `lineage` the whole width, and returns its box. @param {Group[]} lineage */
  const draw = (lineage) => {
    hidden = 0;
    const above = lineage.map((_, index) => box(lineage.slice(0, index + 1)));
    const below = callees(lineage, lineage[lineage.length - 1].bytes);
    show(chart, [
      ...above,
      below,
      hidden > 0 && el("p.caption", `${counted(hidden, "frame")} too narrow to draw; zoom in or search.`),
    ]);
    const zoomed = above[above.length - 1];
    zoomed.tabIndex = 0;
    return zoomed;
  };

  const drawAll = () => {
    const framesOf = (/** @type {PathedSite} */ { stack, path }) =>
      withRuntimes.checked && stack !== null
        ? data.stacks[stack].all.map((index) => data.frames[index])
        : [...path];
    const sites = matching.map((site) => ({ ...site, path: framesOf(site).reverse() }));
    draw([{ ...sumOf(sites), frame: undefined, blocks: 0, sites }]);
  };
  withRuntimes.addEventListener("change", drawAll);
  drawAll();
  const omitted =
    profile.omitted_sites > 0 &&
    el("p.caption", `${counted(profile.omitted_sites, "small call site")} did not fit in the report.`);
  return card("Call paths", el("label.muted", withRuntimes, " runtime frames"), chart, caption, omitted);
}
