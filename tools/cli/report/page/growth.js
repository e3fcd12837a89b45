// What grows: the lines of one memory over time, stacked. The command has chosen and ranked the rows.

/** The sample that stands for a profile's moment.
 * @param {number[]} times @param {number[]} totals @param {Profile} profile */
function sampleAt(times, totals, { seconds, sites, omitted_bytes }) {
  const latest = times.findLastIndex((time) => time <= seconds);
  // The clock is coarse, so several samples may have that time. The profile's own total tells them apart.
  const total = sumOf(sites).bytes + omitted_bytes;
  let chosen = latest;
  for (let index = latest; index >= 0 && times[index] === times[latest]; index--) {
    if (Math.abs(totals[index] - total) < Math.abs(totals[chosen] - total)) chosen = index;
  }
  return chosen;
}

/** @param {GrowthRow} row */
function growthName({ path, name, is_caller }) {
  if (name) return el("span.path-name.muted", name);
  return is_caller ? callerName(path) : pathName(callPath(path).slice(0, 1));
}

/** @param {RankReport} report @param {Profile} profile whose moment the legend shows at first */
function growthCard(report, profile) {
  const { seconds: times, period, rows, notes } = memoryOf(report, profile.device).growth;
  const bands = rows.filter((row) => row.is_band);
  if (bands.length === 0) return null;
  const colourOf = (/** @type {GrowthRow} */ row) =>
    !row.is_band ? "band-none" : row.is_rest && !row.is_caller ? "band-rest" : `band-${bands.indexOf(row)}`;
  /** The upper edge of each band. @type {number[][]} */
  const tops = [];
  for (const band of bands)
    tops.push(band.bytes.map((bytes, sample) => bytes + (tops.at(-1)?.[sample] ?? 0)));
  const totals = tops[tops.length - 1];

  const when = el("span.muted");
  const values = rows.map(() => el("span.number"));
  /** @param {number} index @param {number} seconds */
  const describe = (index, seconds) => {
    show(when, [`at ${duration(seconds)}`]);
    rows.forEach(({ bytes, estimated }, row) =>
      show(values[row], [amountText({ bytes: bytes[index] ?? 0, estimated: estimated && bytes[index] > 0 })]),
    );
  };
  const chart = timeChart({
    label: "The lines that grew most, and the largest others, over time",
    height: 190,
    end: Math.max(report.process.seconds, 0.001, ...times),
    highest: 1.02 * Math.max(4096, ...totals),
    times,
    // Each band is filled down to the axis, so the upper ones are drawn first.
    draw: (plot) =>
      bands
        .map((row, band) =>
          svg("path", { class: `band ${colourOf(row)}`, d: `${steps(times, tops[band], plot)}V${plot.bottom}Z` }),
        )
        .reverse(),
    describe,
    rest: () => describe(sampleAt(times, totals, profile), profile.seconds),
  });
  const key = el(
    "div.bands",
    ...rows.map((row, index) =>
      el(
        row.is_caller ? "p.via" : "p",
        el(`i.${colourOf(row)}`),
        growthName(row),
        el("span.rise", el("span.grown", row.growth), row.error && el("span.muted", ` ${row.error}`)),
        values[index],
      ),
    ),
  );
  key.setAttribute("aria-live", "polite");
  const summary = rows.some((row) => row.growth) ? `In red: growth ${period}.` : period && `No line grew ${period}.`;
  const captions = [summary, ...notes].map((text) => text && el("p.caption", text));
  return card("Growth by line", when, chart, key, ...captions);
}
