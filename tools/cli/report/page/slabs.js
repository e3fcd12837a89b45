// The map of a pool: a strip for each slab, with low addresses on the left.

const mapWidth = 1024;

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

/** @param {string} name a CSS variable that holds #rrggbb */
function channels(name) {
  const colour = getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

/** @typedef {{columns: number, cellWidth: number, cellHeight: number, gap: number}} Grid */

/** More slabs get more columns and thinner strips, so that thousands fit on a screen.
 * @param {number} slabs @returns {Grid} */
function gridFor(slabs) {
  const columns = Math.min(2 ** Math.max(Math.ceil(Math.log2(slabs / 6) / 2), 0), 64);
  const crowded = slabs > 400;
  return {
    columns,
    cellWidth: mapWidth / columns,
    cellHeight: crowded ? 8 : slabs > 24 ? 16 : 28,
    gap: crowded ? 2 : 5,
  };
}

/** @param {HTMLCanvasElement} canvas @param {Slab[]} slabs @param {Grid} grid */
function paintSlabs(canvas, slabs, { columns, cellWidth, cellHeight, gap }) {
  const [liveColour, freedColour, unusedColour] = ["--requested", "--freed", "--unused"].map(channels);
  const image = new ImageData(canvas.width, canvas.height);
  const strip = new Uint8ClampedArray(4 * (cellWidth - gap)).fill(255);
  slabs.forEach((slab, index) => {
    const { live, freed } = occupancy(slab, cellWidth - gap);
    live.forEach((liveShare, column) => {
      unusedColour.forEach((unused, channel) => {
        strip[4 * column + channel] =
          unused +
          liveShare * (liveColour[channel] - unused) +
          freed[column] * (freedColour[channel] - unused);
      });
    });
    const top = Math.floor(index / columns) * cellHeight;
    for (let row = top; row < top + cellHeight - gap; row++) {
      image.data.set(strip, 4 * (row * mapWidth + (index % columns) * cellWidth));
    }
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}

/** @param {Slab[]} slabs */
function slabCanvas(slabs) {
  const grid = gridFor(slabs.length);
  const canvas = document.createElement("canvas");
  canvas.width = mapWidth;
  canvas.height = Math.ceil(slabs.length / grid.columns) * grid.cellHeight;
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", `A map of ${counted(slabs.length, "slab")}`);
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
  const { columns, cellWidth, cellHeight } = gridFor(slabs.length);
  const canvas = slabCanvas(slabs);
  const chosen = el("div.chosen");
  /** @param {MouseEvent} event @returns {Slab | undefined} */
  const slabUnder = (event) => {
    const box = canvas.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top].map(
      (at) => (at * mapWidth) / box.width,
    );
    return slabs[Math.floor(y / cellHeight) * columns + Math.floor(x / cellWidth)];
  };
  canvas.addEventListener("pointermove", (event) => {
    const slab = slabUnder(event);
    canvas.title = slab ? slabFacts(slab) : "";
  });
  canvas.addEventListener("click", (event) => {
    const slab = slabUnder(event);
    chosen.replaceChildren();
    if (slab)
      filled(chosen, [el("p", slabFacts(slab)), slabCanvas([slab]), stackView("opened at", slab.opened_at)]);
  });
  return el("div.map", canvas, chosen);
}

/** @param {Pool} pool */
function poolView(pool) {
  const slabs = pool.slabs.slice(0, 16384);
  const undrawn = pool.slabs.length - slabs.length + pool.omitted_slabs;
  const averaged = slabs.filter((slab) => slab.runs === null).length;
  const notes = [
    undrawn > 0 && `${counted(undrawn, "more slab")} not drawn.`,
    averaged > 0 && `${counted(averaged, "slab")} shaded evenly, as the report has no room for their slots.`,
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

function slabsCard() {
  const pools = report.pools.filter((pool) => pool.held > 0).sort((one, other) => other.held - one.held);
  if (pools.length === 0)
    return card("Slabs", null, el("p.muted", "The pools held no slab when the report was written."));
  return card(
    "Slabs",
    legend(["requested", "live"], ["freed", "freed"], ["unused", "unused"]),
    gradualList(pools, 4, poolView),
    el("p.caption", "A strip is a slab. Click one to see who opened it."),
  );
}
