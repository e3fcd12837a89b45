// The map of a pool: a strip for each slab, with low addresses on the left.

/** Divides a slab into `width` pixel columns, and gives each column's share of live and of freed slots.
 * @param {Slab} slab @param {number} width */
function occupancy(slab, width) {
  const live = new Float32Array(width);
  const freed = new Float32Array(width);
  if (slab.runs === null) return { live: live.fill(slab.requested / slab.size), freed };
  const perByte = width / slab.size;
  for (const [offset, slotSize, slots] of slab.runs) {
    for (let slot = 0; slot < slots.length; slot++) {
      if (slots[slot] !== "L" && slots[slot] !== "F") continue;
      const shares = slots[slot] === "L" ? live : freed;
      const from = (offset + slot * slotSize) * perByte;
      const to = Math.min(from + slotSize * perByte, width);
      for (let column = Math.floor(from); column < to; column++) {
        shares[column] += Math.min(to, column + 1) - Math.max(from, column);
      }
    }
  }
  return { live, freed };
}

/** @param {string} name a CSS variable that holds #rrggbb @returns {number[]} red, green, blue and opacity */
function channels(name) {
  const colour = getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  return [...[1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)), 255];
}

/** @typedef {{columns: number, cellWidth: number, cellHeight: number, gap: number}} Grid */

/** More slabs get more columns and thinner strips, so that thousands fit on a screen.
 * @param {number} slabs @param {number} width @returns {Grid} */
function gridFor(slabs, width) {
  const columns = Math.min(2 ** Math.max(Math.ceil(Math.log2(slabs / 6) / 2), 0), 64);
  const crowded = slabs > 400;
  return {
    columns,
    cellWidth: Math.floor(width / columns),
    cellHeight: crowded ? 5 : slabs > 24 ? 13 : 19,
    gap: crowded ? 1 : 3,
  };
}

/** A pixel column often covers slots of several states. It is then split by height, with live at the bottom,
 * because a blend of the colours would be one that the legend lacks.
 * @param {HTMLCanvasElement} canvas @param {Slab[]} slabs @param {Grid} grid */
function paintSlabs(canvas, slabs, { columns, cellWidth, cellHeight, gap }) {
  const [liveColour, freedColour, unusedColour] = ["--requested", "--freed", "--unused"].map(channels);
  const image = new ImageData(canvas.width, canvas.height);
  const height = cellHeight - gap;
  slabs.forEach((slab, index) => {
    const { live, freed } = occupancy(slab, cellWidth - gap);
    const bottom = Math.floor(index / columns) * cellHeight + height - 1;
    live.forEach((liveShare, column) => {
      // One live block keeps its slab from being released, so it shows however small it is.
      const liveRows = liveShare > 1e-6 ? Math.max(Math.round(liveShare * height), 1) : 0;
      const usedRows = Math.round((liveShare + freed[column]) * height);
      for (let row = 0; row < height; row++) {
        const colour = row < liveRows ? liveColour : row < usedRows ? freedColour : unusedColour;
        image.data.set(colour, 4 * ((bottom - row) * canvas.width + (index % columns) * cellWidth + column));
      }
    });
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}

/** @param {Slab[]} slabs @param {number} width */
function slabCanvas(slabs, width) {
  const grid = gridFor(slabs.length, width);
  const canvas = document.createElement("canvas");
  canvas.width = width;
  canvas.height = Math.ceil(slabs.length / grid.columns) * grid.cellHeight;
  paintSlabs(canvas, slabs, grid);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
    paintSlabs(canvas, slabs, grid),
  );
  return canvas;
}

/** @param {Slab} slab */
function slabFacts(slab) {
  return (
    `${slab.address}: ${size(slab.requested)} of ${size(slab.size)} in ${counted(slab.live_blocks, "block")}` +
    (slab.runs === null ? "; its slots are not in the report" : "")
  );
}

/** @param {Slab[]} slabs */
function slabMap(slabs) {
  const outline = el("span.outline");
  const facts = readout();
  const details = el("div");
  let grid = gridFor(slabs.length, 1);
  let chosen = -1;

  const placeOutline = () => {
    const { columns, cellWidth, cellHeight, gap } = grid;
    outline.hidden = chosen < 0;
    Object.assign(outline.style, {
      left: `${(chosen % columns) * cellWidth}px`,
      top: `${Math.floor(chosen / columns) * cellHeight}px`,
      width: `${cellWidth - gap}px`,
      height: `${cellHeight - gap}px`,
    });
  };
  const map = sizedBox("div.map", (width) => {
    grid = gridFor(slabs.length, width);
    placeOutline();
    return el("div", slabCanvas(slabs, width), outline);
  });
  /** @param {number} index */
  const choose = (index) => {
    const slab = slabs[(chosen = index)];
    placeOutline();
    show(facts, [slabFacts(slab)]);
    show(details, [
      slabs.length > 1 && sizedBox("div", (width) => slabCanvas([slab], width)),
      stackView("opened at", slab.opened_at),
    ]);
  };
  /** @param {MouseEvent} event @returns {number} -1 if it is at no slab */
  const indexUnder = (event) => {
    const box = map.getBoundingClientRect();
    const column = Math.floor((event.clientX - box.left) / grid.cellWidth);
    const index = Math.floor((event.clientY - box.top) / grid.cellHeight) * grid.columns + column;
    return column < grid.columns && slabs[index] ? index : -1;
  };
  map.addEventListener("pointermove", (event) => {
    map.title = indexUnder(event) < 0 ? "" : slabFacts(slabs[indexUnder(event)]);
  });
  map.addEventListener("click", (event) => indexUnder(event) >= 0 && choose(indexUnder(event)));
  steerByKeys(map, `A map of ${counted(slabs.length, "slab")}`, slabs.length, {
    current: () => chosen,
    choose,
    rowLength: () => grid.columns,
  });
  return el("div", map, facts, details);
}

/** @param {Pool} pool */
function poolView(pool) {
  const slabs = pool.slabs.slice(0, 16384);
  const undrawn = pool.slabs.length - slabs.length + pool.omitted_slabs;
  const averaged = slabs.filter((slab) => slab.runs === null).length;
  const notes = [
    undrawn > 0 && `${counted(undrawn, "slab")} not drawn.`,
    averaged > 0 &&
      `For ${counted(averaged, "slab")} only the live share is drawn, as there was no room for their slots.`,
  ].filter(Boolean);
  return el(
    "div.pool",
    el(
      "p.pool-title",
      el("b", memoryName(pool) + (pool.open ? "" : ", closed")),
      el(
        "span.muted",
        `${counted(slabs.length + undrawn, "slab")}, ${size(pool.held)} · ` +
          `${percent(pool.requested / pool.held)} used by ${counted(pool.live_blocks, "block")}`,
      ),
    ),
    slabs.length > 0 && slabMap(slabs),
    notes.length > 0 && el("p.caption", notes.join(" ")),
  );
}

/** @param {RankReport} report @param {?Profile} profile */
function slabsCard(report, profile) {
  const title = `Slabs ${profile?.pools_moment ?? "when the report was written"}`;
  const pools = ((profile?.failure ?? profile?.near_peak)?.pools ?? report.pools)
    .filter((pool) => pool.held > 0 && (!profile || report.version === 1 || pool.device === profile.device))
    .sort((one, other) => other.held - one.held);
  if (pools.length === 0) return card(title, null, el("p.muted", "The pools held no slab."));
  return card(
    title,
    legend(["requested", "live"], ["freed", "freed"], ["unused", "unused"]),
    gradualList(pools, 4, poolView),
    el("p.caption", "A strip is a slab. Choose one for its figures and the call that opened it."),
  );
}
