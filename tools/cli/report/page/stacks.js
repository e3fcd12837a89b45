// Frames and stacks. A long function name is cut with an ellipsis; the file and line never are.

/** @param {Frame} frame */
function frameText({ name, location }) {
  return name && location ? `${name} (${location})` : name || location;
}

/** @param {Frame} frame */
function frameView(frame) {
  const view = el(
    search.frames.has(frame) ? "span.frame.found" : "span.frame",
    frame.name && el("b", frame.name),
    el("span.where", frame.location),
  );
  view.title = visible(`${frame.full_name} ${frame.path}`);
  return view;
}

/** A call path in one row: its first frame, and that frame's caller. @param {Frame[]} path */
function pathName([frame, caller], absent = "no stack") {
  if (!frame) return el("span.path-name.muted", absent);
  return el(
    "span.path-name",
    frameView(frame),
    caller && el("span.caller", `‹ ${caller.name || caller.location}`),
  );
}

/** A whole stack. Each run of a runtime's frames is one row, which opens on a click.
 * @param {string} label @param {?number} index */
function stackView(label, index) {
  if (index === null) return null;
  const { all, own } = data.stacks[index];
  const isOwn = new Set(own);
  const list = el("ol");
  const row = (/** @type {number} */ frame) =>
    el(isOwn.has(frame) ? "li" : "li.runtime", frameView(data.frames[frame]));
  for (let depth = 0; depth < all.length;) {
    let end = depth;
    while (end < all.length && !isOwn.has(all[end])) end++;
    const run = all.slice(depth, Math.max(end, depth + 1));
    depth += run.length;
    if (run.length === 1 || run.some((frame) => search.frames.has(data.frames[frame]))) {
      list.append(...run.map(row));
    } else {
      const runtimes = [...new Set(run.map((frame) => data.frames[frame].runtime || "other libraries"))];
      const summary = el("summary", `${counted(run.length, "frame")} of ${runtimes.reverse().join(", ")}`);
      list.append(
        el(
          "li",
          disclosure("details.fold", summary, () => [el("ol", ...run.map(row))]),
        ),
      );
    }
  }
  return el("div.stack", el("span.muted", label), list);
}
