// One memory over time, against its limits, with the moments of failures and errors.

/** Reduces a long history to 2,048 samples. Of neighbours it keeps the highest, so that no peak is lost.
 * @param {Sample[]} history */
function thinned(history) {
  const stride = Math.ceil(history.length / 2048);
  /** @type {Sample[]} */
  const kept = [];
  history.forEach((sample, index) => {
    if (index % stride === 0) kept.push(sample);
    else if (sample[1] > kept[kept.length - 1][1]) kept[kept.length - 1] = sample;
  });
  return kept;
}

/** @param {string} name @param {string} outline @param {Plot} plot */
function series(name, outline, { bottom }) {
  return svg(
    "g",
    { class: name },
    svg("path", { class: "area", d: `${outline}V${bottom}Z` }),
    svg("path", { class: "edge", d: outline }),
  );
}

/** @typedef {{name: string, bytes: number}} Limit */

/** @param {Limit} limit @param {number} index @param {Plot} plot */
function limitLine({ name, bytes }, index, { y, left, right }) {
  // The labels stand side by side, as a budget is often just under the total.
  return svg(
    "g",
    { class: `limit ${name}` },
    svg("line", { x1: left, x2: right, y1: y(bytes), y2: y(bytes) }),
    svg("text", { x: left + 6 + 120 * index, y: y(bytes) - 5 }, `${name} ${size(bytes)}`),
  );
}

/** @typedef {{id: string, severity: string, seconds: number, count: number, message: string}} Mark */

/** The first time of each failure and error in this memory, and its latest failure. Failures come first.
 * @param {RankReport} report @param {?number} device @returns {Mark[]} */
function marksOf(report, device) {
  /** @type {Mark[]} */
  const marks = report.findings
    .filter(
      (each) => each.device === device && ["failure", "error"].includes(each.severity) && each.id !== "leak",
    )
    .sort((one, other) => other.severity.localeCompare(one.severity));
  const latest = report.profiles.findLast((each) => each.device === device && each.failure);
  const later = report.later_failure;
  if (later?.device === device) {
    marks.unshift({ ...later, id: `latest ${later.id}`, severity: "failure", count: 1 });
  } else if (latest?.failure && latest.failure.number > 1) {
    const { id, message } = latest.failure;
    marks.unshift({ id: `latest ${id}`, message, severity: "failure", seconds: latest.seconds, count: 1 });
  }
  return marks.slice(0, 100);
}

/** @param {Mark[]} marks @param {Plot} plot */
function markLines(marks, { x, left, bottom }) {
  const group = svg("g", {});
  /** @type {number[]} */
  const labelled = [];
  for (const { id, severity, seconds, count, message } of marks) {
    const at = x(seconds);
    const mark = svg(
      "g",
      { class: `mark ${severity}` },
      svg("title", {}, `${id} at ${duration(seconds)}: ${message}`),
      svg("line", { x1: at, x2: at, y1: 10, y2: bottom }),
      svg("circle", { cx: at, cy: 10, r: 4.5 }),
    );
    const toLeft = at > left + 80;
    const middle = at + (toLeft ? -70 : 70);
    if (labelled.every((other) => Math.abs(other - middle) > 140)) {
      labelled.push(middle);
      const place = { x: at + (toLeft ? -9 : 9), y: 14, "text-anchor": toLeft ? "end" : "start" };
      mark.append(svg("text", place, id.slice(0, 24) + (count > 1 ? ` ×${count}` : "")));
    }
    group.prepend(mark);
  }
  return group;
}

/** @param {Memory} memory @param {?Device} device @param {Limit[]} offChart */
function memoryFacts({ usage, kinds }, device, offChart) {
  const used = Object.entries(kinds).filter(([, kind]) => kind.peak_held > 0);
  const byKind = used.slice(0, 12).map(([name, kind]) => `${name} ${size(kind.peak_held)}`);
  const facts = [
    `Peak ${size(usage.peak_held)}${used.length > 1 ? ` (${byKind.join(", ")})` : ""}`,
    ...offChart.map(({ name, bytes }) => `${name} ${size(bytes)}, above the chart`),
  ];
  if (device) facts.push(`max alloc ${size(device.max_alloc)}`);
  if (device?.peer_resident) facts.push(`${size(device.peer_resident)} of peers' memory resident`);
  return facts.join(" · ");
}

/** @param {RankReport} report @param {?number} deviceIndex null for host memory */
function memoryCard(report, deviceIndex) {
  const device = deviceIndex === null ? null : report.devices[deviceIndex];
  const memory = memoryOf(report, deviceIndex);
  const history = thinned(memory.history);
  const [times, held, requested] = [0, 1, 2].map((column) => history.map((sample) => sample[column]));
  const peak = Math.max(memory.usage.peak_held, ...held, ...requested);
  const limits = [
    { name: "budget", bytes: device?.budget ?? 0 },
    { name: "total", bytes: device?.total ?? 0 },
  ].filter((limit) => limit.bytes > 0);
  // A limit far above the peak would flatten the curve.
  const drawn = limits.filter((limit) => peak === 0 || limit.bytes <= 4 * peak);
  const caption = readout();
  const chart = timeChart({
    label: `Memory over time, with a peak of ${size(peak)}`,
    height: 220,
    end: Math.max(report.process.seconds, 0.001, ...times),
    highest: 1.1 * Math.max(peak, 4096, ...drawn.map((limit) => limit.bytes)),
    times,
    draw: (plot) => [
      series("held", steps(times, held, plot), plot),
      series("requested", steps(times, requested, plot), plot),
      ...drawn.map((limit, index) => limitLine(limit, index, plot)),
      markLines(marksOf(report, deviceIndex), plot),
    ],
    describe: (index, seconds) =>
      show(caption, [
        `At ${duration(seconds)}: ${size(held[index] ?? 0)} held, ${size(requested[index] ?? 0)} requested`,
      ]),
    rest: () =>
      show(caption, [
        memoryFacts(
          memory,
          device,
          limits.filter((limit) => !drawn.includes(limit)),
        ),
      ]),
  });
  return card(
    device ? `Device ${deviceIndex}: ${device.name}` : "Host memory",
    legend(["held", "held"], ["requested", "requested"]),
    chart,
    caption,
  );
}

/** For a report whose profiles are not each of one memory: the devices, and null for the host. Those where an
 * allocation failed come first, then the other used ones, highest peak first.
 * @param {RankReport} report @returns {(?number)[]} */
function usedMemories(report) {
  const refusing = new Set(
    report.findings.filter((each) => each.severity === "failure").map((each) => each.device),
  );
  const peak = (/** @type {?number} */ index) => memoryOf(report, index).usage.peak_held;
  const used = [...report.devices.keys(), null].filter((index) => peak(index) > 0 || refusing.has(index));
  used.sort(
    (one, other) => Number(refusing.has(other)) - Number(refusing.has(one)) || peak(other) - peak(one),
  );
  return used.length > 0 ? used : [report.devices.length > 0 ? 0 : null];
}
