// What grows: the largest lines of one memory over time, stacked.

const growthColours = 6;

/** @typedef {{name: Child, colour: string, bytes: number[], estimated: boolean}} Band its bytes in each sample */

/** A line that has most of the memory is often a wrapper, and is then divided among its callers.
 * @param {GrowthSample[]} growth @returns {(path: Frame[]) => number} the depth of the frame that names a path */
function namingDepth(growth) {
  const sites = growth.flatMap(([, largest]) =>
    largest.map(([stack, bytes, estimated]) => ({
      stack,
      bytes,
      estimated,
      kind: "",
      blocks: 0,
      path: callPath(stack),
    })),
  );
  const [top] = groupsAt(sites, 0);
  if (!top || top.bytes <= sumOf(sites).bytes / 2) return () => 0;
  const parting = sharedDepth(
    top.sites.map(({ path }) => path),
    0,
  );
  return (path) => (path[0]?.line === top.frame?.line && parting < path.length ? parting : 0);
}

/** The lines that were largest at some time, and one band for all the others.
 * @param {GrowthSample[]} growth @returns {Band[]} */
function bandsOf(growth) {
  const depthOf = namingDepth(growth);
  /** @type {Map<string, Band & {highest: number, wrapper: ?Frame}>} */
  const lines = new Map();
  growth.forEach(([, largest], sample) => {
    for (const [stack, bytes, estimated] of largest) {
      const path = callPath(stack);
      const depth = depthOf(path);
      const frame = path[depth];
      const key = `${depth} ${frame?.line}`;
      const band = lines.get(key) ?? {
        name: el(
          "span.path-name",
          depth > 0 && frameView(path[0]),
          depth > 0 && el("span.muted", "via"),
          frame ? frameView(frame) : "no stack",
        ),
        colour: "",
        bytes: growth.map(() => 0),
        estimated,
        highest: 0,
        wrapper: depth > 0 ? path[0] : null,
      };
      lines.set(key, band);
      band.bytes[sample] += bytes;
      band.estimated ||= estimated;
      band.highest = Math.max(band.highest, band.bytes[sample]);
    }
  });
  const ranked = [...lines.values()].sort((one, other) => other.highest - one.highest);
  const wrapper = ranked.slice(growthColours).find((band) => band.wrapper)?.wrapper;
  const small = ranked.splice(wrapper ? growthColours - 1 : growthColours);
  /** @param {Band[]} parts @param {number} sample */
  const sumAt = (parts, sample) => parts.reduce((sum, band) => sum + band.bytes[sample], 0);
  const callers = small.filter((band) => band.wrapper);
  if (wrapper) {
    ranked.push({
      ...callers[0],
      name: el("span.path-name", frameView(wrapper), el("span.muted", "via other callers")),
      bytes: growth.map((_, sample) => sumAt(callers, sample)),
      estimated: callers.some((band) => band.estimated),
    });
  }
  const others = {
    name: el("span.path-name.muted", "all other lines"),
    colour: "band-rest",
    bytes: growth.map(([, , rest], sample) => rest + sumAt(small, sample) - (wrapper ? sumAt(callers, sample) : 0)),
    estimated: [...lines.values()].some((band) => band.estimated),
  };
  // The divided line has the most, so its bands come first.
  const bands = ranked
    .sort((one, other) => Number(other.wrapper !== null) - Number(one.wrapper !== null))
    .map((band, index) => ({ ...band, colour: `band-${index}` }));
  return others.bytes.some((bytes) => bytes > 0) ? [...bands, others] : bands;
}

/** @param {RankReport} report @param {Profile} profile whose moment the legend shows at first */
function growthCard(report, profile) {
  const growth = memoryOf(report, profile.device).growth.slice(0, 2048);
  const bands = bandsOf(growth);
  if (bands.length === 0) return null;
  const times = growth.map(([seconds]) => seconds);
  /** The upper edge of each band. @type {number[][]} */
  const tops = [];
  for (const band of bands)
    tops.push(band.bytes.map((bytes, sample) => bytes + (tops.at(-1)?.[sample] ?? 0)));

  const when = el("span.muted");
  const values = bands.map(() => el("span.number"));
  /** @param {number} index @param {number} seconds */
  const describe = (index, seconds) => {
    show(when, [`at ${duration(seconds)}`]);
    bands.forEach(({ bytes, estimated }, band) =>
      show(values[band], [amountText({ bytes: bytes[index] ?? 0, estimated })]),
    );
  };
  const chart = timeChart({
    label: "The largest lines over time",
    height: 190,
    end: Math.max(report.process.seconds, 0.001, ...times),
    highest: 1.02 * Math.max(4096, ...tops[tops.length - 1]),
    times,
    // Each band is filled down to the axis, so the upper ones are drawn first.
    draw: (plot) =>
      bands
        .map(({ colour }, band) =>
          svg("path", { class: `band ${colour}`, d: `${steps(times, tops[band], plot)}V${plot.bottom}Z` }),
        )
        .reverse(),
    describe,
    rest: () =>
      describe(
        times.findLastIndex((time) => time <= profile.seconds),
        profile.seconds,
      ),
  });
  const key = el(
    "div.bands",
    ...bands.map(({ name, colour }, band) => el("p", el(`i.${colour}`), name, values[band])),
  );
  key.setAttribute("aria-live", "polite");
  return card("Growth by line", when, chart, key);
}
