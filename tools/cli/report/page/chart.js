// A chart of bytes over time: its axes, and a cursor that a pointer, a finger or the keyboard moves.

/**
 * @typedef {{x: (seconds: number) => number, y: (bytes: number) => number, left: number, right: number,
 *            top: number, bottom: number}} Plot where the data is drawn, in pixels
 * @typedef {{label: string, height: number, end: number, highest: number, times: number[],
 *            draw: (plot: Plot) => Element[], describe: (index: number, seconds: number) => void,
 *            rest: () => void}} TimeChart
 *   `times` are those of the samples. `describe` shows the values of one (or of none, for -1), and `rest` is
 *   called when the cursor leaves.
 */

/** A round step that gives at most `most` ticks.
 * @param {number} span @param {number} most @param {number[]} factors @param {number} base */
function tickStep(span, most, factors, base) {
  const magnitude = base ** Math.floor(Math.log(span / most) / Math.log(base));
  return magnitude * (factors.find((factor) => factor * magnitude >= span / most) ?? base);
}

/** @param {Plot} plot @param {number} end @param {number} highest */
function axes({ x, y, left, right, bottom }, end, highest) {
  const group = svg("g", { class: "axes" });
  const byteStep = tickStep(highest, 5, [1], 2);
  for (let bytes = 0; bytes <= highest; bytes += byteStep) {
    group.append(
      svg("line", { x1: left, x2: right, y1: y(bytes), y2: y(bytes) }),
      svg("text", { x: left - 7, y: y(bytes) + 4, "text-anchor": "end" }, bytes ? size(bytes) : "0"),
    );
  }
  const timeStep = tickStep(end, Math.min((right - left) / 70, 8), [1, 2, 5], 10);
  for (let seconds = 0; seconds <= end && x(seconds) < right - 12; seconds += timeStep) {
    group.append(
      svg(
        "text",
        { x: x(seconds), y: bottom + 16, "text-anchor": "middle" },
        seconds ? duration(seconds) : "0",
      ),
    );
  }
  return group;
}

/** The outline of values that each apply until the next. @param {number[]} times @param {number[]} values @param {Plot} plot */
function steps(times, values, { x, y, left, right, bottom }) {
  const corners = times.map((seconds, index) => `H${x(seconds).toFixed(1)}V${y(values[index]).toFixed(1)}`);
  return `M${left} ${bottom}${corners.join("")}H${right}`;
}

/** @param {TimeChart} chart */
function timeChart({ label, height, end, highest, times, draw, describe, rest }) {
  const cursor = svg("line", { class: "cursor", visibility: "hidden" });
  /** @type {Plot} */
  let plot;
  let chosen = -1;

  const box = sizedBox("div.chart", (width) => {
    const [left, right, top, bottom] = [62, width - 8, 24, height - 22];
    plot = {
      left,
      right,
      top,
      bottom,
      x: (seconds) => left + Math.min(seconds / end, 1) * (right - left),
      y: (bytes) => bottom - (bytes / highest) * (bottom - top),
    };
    return svg("svg", { width, height }, axes(plot, end, highest), ...draw(plot), cursor);
  });

  /** @param {number} index @param {number} seconds */
  const moveTo = (index, seconds) => {
    chosen = index;
    const place = {
      x1: plot.x(seconds),
      x2: plot.x(seconds),
      y1: plot.top,
      y2: plot.bottom,
      visibility: "visible",
    };
    for (const [name, value] of Object.entries(place)) cursor.setAttribute(name, String(value));
    describe(index, seconds);
  };
  const leave = () => {
    cursor.setAttribute("visibility", "hidden");
    rest();
  };
  /** @param {PointerEvent} event */
  const follow = (event) => {
    const share = (event.clientX - box.getBoundingClientRect().left - plot.left) / (plot.right - plot.left);
    const seconds = Math.min(Math.max(share, 0), 1) * end;
    moveTo(
      times.findLastIndex((time) => time <= seconds),
      seconds,
    );
  };
  box.addEventListener("pointerdown", follow);
  box.addEventListener("pointermove", follow);
  // A finger leaves as soon as it is lifted, and its value has to stay.
  box.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && leave());
  box.addEventListener("blur", leave);
  steerByKeys(box, label, times.length, {
    current: () => chosen,
    choose: (index) => moveTo(index, times[index]),
    rowLength: () => Math.ceil(times.length / 16),
  });
  rest();
  return box;
}
