// The icicle chart: each frame is a box as wide as the bytes allocated under it, above the frames that it calls.

const narrowestBox = 0.004;

/** @param {Group} group @param {number} total */
function boxFacts(group, total) {
  return `${group.frame ? frameText(group.frame) : "all"}: ${amountText(group)}, ${percent(group.bytes / total)}`;
}

/** @param {Profile} profile */
function icicleCard(profile) {
  const matching = matchingSites(profile);
  if (matching.length === 0) return null;
  const total = sumOf(matching).bytes;
  const chart = el("div.icicle");
  const hint =
    "Callers are above the frames that they call. Choose a box to zoom in, and a box above it to zoom out.";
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
      el("b", frame ? frame.name || frame.location : "all"),
      frame?.name && el("span", frame.location),
      el("span", amountText({ bytes: group.bytes, estimated })),
    );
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
    return above[above.length - 1];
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
