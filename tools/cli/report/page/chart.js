// Memory over time, against the limits, with the moments of failures and errors.

const chartBox = { width: 600, height: 236, left: 58, right: 590, top: 24, bottom: 214 };

/** @param {number} span @param {number[]} factors @param {number} base */
function tickStep(span, factors, base) {
  const magnitude = base ** Math.floor(Math.log(span / 5) / Math.log(base));
  return magnitude * (factors.find((factor) => factor * magnitude >= span / 5) ?? base);
}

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

/** @typedef {{x: (seconds: number) => number, y: (bytes: number) => number, end: number, top: number}} Scale */

/** @param {Scale} scale */
function axes({ x, y, end, top }) {
  const group = svg("g", { class: "axes" });
  const byteStep = tickStep(top, [1], 2);
  for (let bytes = 0; bytes <= top; bytes += byteStep) {
    group.append(
      svg("line", { x1: chartBox.left, x2: chartBox.right, y1: y(bytes), y2: y(bytes) }),
      svg("text", { x: chartBox.left - 7, y: y(bytes) + 4, "text-anchor": "end" }, bytes ? size(bytes) : "0"),
    );
  }
  const timeStep = tickStep(end, [1, 2, 5], 10);
  for (let seconds = 0; seconds <= end * 0.98; seconds += timeStep) {
    group.append(
      svg(
        "text",
        { x: x(seconds), y: chartBox.bottom + 16, "text-anchor": "middle" },
        seconds ? duration(seconds) : "0",
      ),
    );
  }
  return group;
}

/** @param {Sample[]} history @param {1 | 2} column @param {string} name @param {Scale} scale */
function series(history, column, name, { x, y }) {
  const steps = history.map((sample) => `H${x(sample[0]).toFixed(1)}V${y(sample[column]).toFixed(1)}`);
  const path = `M${chartBox.left} ${chartBox.bottom}${steps.join("")}H${chartBox.right}`;
  return svg(
    "g",
    { class: name },
    svg("path", { class: "area", d: `${path}V${chartBox.bottom}Z` }),
    svg("path", { class: "edge", d: path }),
  );
}

/** @typedef {{name: string, bytes: number}} Limit */

/** @param {Limit} limit @param {number} index @param {Scale} scale */
function limitLine({ name, bytes }, index, { y }) {
  // The labels stand side by side, as a budget is often just under the total.
  return svg(
    "g",
    { class: `limit ${name}` },
    svg("line", { x1: chartBox.left, x2: chartBox.right, y1: y(bytes), y2: y(bytes) }),
    svg("text", { x: chartBox.left + 6 + 120 * index, y: y(bytes) - 5 }, `${name} ${size(bytes)}`),
  );
}

/** @param {Finding[]} findings @param {Scale} scale */
function marks(findings, { x }) {
  const group = svg("g", {});
  /** @type {number[]} */
  const labelled = [];
  const failuresFirst = [...findings].sort((one, other) => other.severity.localeCompare(one.severity));
  for (const finding of failuresFirst.slice(0, 100)) {
    const at = x(finding.seconds);
    const mark = svg(
      "g",
      { class: `mark ${finding.severity}` },
      svg("title", {}, `${finding.id} at ${duration(finding.seconds)}: ${finding.message}`),
      svg("line", { x1: at, x2: at, y1: 10, y2: chartBox.bottom }),
      svg("circle", { cx: at, cy: 10, r: 4.5 }),
    );
    if (labelled.every((other) => Math.abs(other - at) > 130)) {
      labelled.push(at);
      const toLeft = at > chartBox.left + 110;
      mark.append(
        svg(
          "text",
          { x: at + (toLeft ? -9 : 9), y: 14, "text-anchor": toLeft ? "end" : "start" },
          finding.id.slice(0, 20) + (finding.count > 1 ? ` ×${finding.count}` : ""),
        ),
      );
    }
    group.prepend(mark);
  }
  return group;
}

/** @param {SVGElement} chart @param {HTMLElement} caption @param {Sample[]} history @param {Scale} scale */
function followPointer(chart, caption, history, { end }) {
  const cursor = svg("line", {
    class: "cursor",
    y1: chartBox.top,
    y2: chartBox.bottom,
    visibility: "hidden",
  });
  const resting = caption.textContent;
  chart.append(cursor);
  chart.addEventListener("pointermove", (event) => {
    const box = chart.getBoundingClientRect();
    const at = Math.min(
      Math.max(((event.clientX - box.left) / box.width) * chartBox.width, chartBox.left),
      chartBox.right,
    );
    const seconds = ((at - chartBox.left) / (chartBox.right - chartBox.left)) * end;
    const [, held, requested] = history.filter((sample) => sample[0] <= seconds).pop() ?? [0, 0, 0];
    for (const name of ["x1", "x2"]) cursor.setAttribute(name, String(at));
    cursor.setAttribute("visibility", "visible");
    caption.textContent = `At ${duration(seconds)}: ${size(held)} held, ${size(requested)} requested`;
  });
  chart.addEventListener("pointerleave", () => {
    cursor.setAttribute("visibility", "hidden");
    caption.textContent = resting;
  });
}

/** @param {Memory} memory @param {?Device} device @param {Limit[]} offChart */
function memoryCaption({ usage, kinds }, device, offChart) {
  const used = Object.entries(kinds)
    .filter(([, kind]) => kind.peak_held > 0)
    .slice(0, 3);
  const byKind =
    used.length > 1 ? ` (${used.map(([name, kind]) => `${name} ${size(kind.peak_held)}`).join(", ")})` : "";
  const facts = [
    `Peak ${size(usage.peak_held)}${byKind}`,
    ...offChart.map(({ name, bytes }) => `${name} ${size(bytes)}, above the chart`),
  ];
  if (device) facts.push(`max alloc ${size(device.max_alloc)}`);
  if (device?.peer_resident) facts.push(`${size(device.peer_resident)} of peers' memory resident`);
  return el("p.caption", facts.join(" · "));
}

/** @param {?number} deviceIndex null for host memory */
function memoryChart(deviceIndex) {
  const device = deviceIndex === null ? null : report.devices[deviceIndex];
  const memory = device?.memory ?? report.host;
  const history = thinned(memory.history);
  const findings = report.findings.filter(
    (finding) =>
      finding.device === deviceIndex &&
      ["failure", "error"].includes(finding.severity) &&
      finding.id !== "leak",
  );

  const peak = Math.max(memory.usage.peak_held, ...history.flatMap((sample) => sample.slice(1)));
  const limits = [
    { name: "budget", bytes: device?.budget ?? 0 },
    { name: "total", bytes: device?.total ?? 0 },
  ].filter((limit) => limit.bytes > 0);
  // A limit far above the peak would flatten the curve.
  const drawn = limits.filter((limit) => peak === 0 || limit.bytes <= 4 * peak);
  const top = 1.08 * Math.max(peak, 4096, ...drawn.map((limit) => limit.bytes));
  const end = Math.max(report.process.seconds, 0.001, ...history.map((sample) => sample[0]));
  /** @type {Scale} */
  const scale = {
    end,
    top,
    x: (seconds) => chartBox.left + Math.min(seconds / end, 1) * (chartBox.right - chartBox.left),
    y: (bytes) => chartBox.bottom - (bytes / top) * (chartBox.bottom - chartBox.top),
  };

  const chart = svg(
    "svg",
    {
      class: "chart",
      viewBox: `0 0 ${chartBox.width} ${chartBox.height}`,
      role: "img",
      "aria-label": `Memory over time, with a peak of ${size(peak)}`,
    },
    axes(scale),
    series(history, 1, "held", scale),
    series(history, 2, "requested", scale),
    ...drawn.map((limit, index) => limitLine(limit, index, scale)),
  );
  const caption = memoryCaption(
    memory,
    device,
    limits.filter((limit) => !drawn.includes(limit)),
  );
  followPointer(chart, caption, history, scale);
  chart.append(marks(findings, scale));
  return card(
    device ? `Device ${deviceIndex}: ${device.name}` : "Host memory",
    legend(["held", "held"], ["requested", "requested"]),
    chart,
    caption,
  );
}

/** The memories that get a chart, as device indices and null for the host. Those where an allocation
 * failed come first, then the other used ones, highest peak first.
 * @returns {(?number)[]} */
function chartedMemories() {
  const refusing = new Set(
    report.findings.filter((each) => each.severity === "failure").map((each) => each.device),
  );
  const peak = (/** @type {?number} */ index) =>
    (index === null ? report.host : report.devices[index].memory).usage.peak_held;
  const charted = [...report.devices.keys(), null].filter((index) => peak(index) > 0 || refusing.has(index));
  charted.sort(
    (one, other) => Number(refusing.has(other)) - Number(refusing.has(one)) || peak(other) - peak(one),
  );
  return charted.length > 0 ? charted : [report.devices.length > 0 ? 0 : null];
}
