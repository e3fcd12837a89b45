// Frames and stacks. A long name gives up its namespaces and classes first, so that the function, the file and the
// line stay visible.

/** @param {Frame} frame */
function frameText({ scope, name, location }) {
  return name && location ? `${scope}${name} (${location})` : scope + name || location;
}

/** @param {Frame} frame */
function functionView({ scope, name, location }) {
  return el("b", scope && el("span.scope", scope), scope ? el("span.function", name) : name || location);
}

/** @param {Frame} frame */
function frameView(frame) {
  const view = el(
    search.frames.has(frame) ? "span.frame.found" : "span.frame",
    frame.name && functionView(frame),
    el("span.where", frame.location),
  );
  view.title = visible(`${frame.full_name} ${frame.path}`);
  return view;
}

/** "via" and the frame of one caller. @param {?number} path */
function callerName(path) {
  const [frame] = callPath(path);
  return el("span.path-name", el("span.muted", "via"), frame ? frameView(frame) : "no further caller");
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

/** A whole stack. Each run of a runtime's frames is one row, which opens on a click. As in the log, the run
 * that the program's innermost frame called comes last.
 * @param {string} label @param {?number} index */
function stackView(label, index) {
  if (index === null) return null;
  const { all, own, call } = data.stacks[index];
  const isOwn = new Set(own);
  const list = el("ol");
  const row = (/** @type {number} */ frame) =>
    el(isOwn.has(frame) ? "li" : "li.runtime", frameView(data.frames[frame]));
  const addRun = (/** @type {number[]} */ run, lead = "") => {
    if (!lead && run.length === 1) {
      list.append(row(run[0]));
      return;
    }
    const runtimes = [...new Set(run.map((frame) => data.frames[frame].runtime || "other libraries"))];
    const summary = el("summary", `${lead}${counted(run.length, "frame")} of ${runtimes.reverse().join(", ")}`);
    const isFound = run.some((frame) => search.frames.has(data.frames[frame]));
    list.append(
      el(
        "li",
        disclosure("details.fold", summary, () => [el("ol", ...run.map(row))], isFound),
      ),
    );
  };
  const called = all.slice(0, Math.max(0, all.indexOf(own[0])));
  for (let depth = called.length; depth < all.length;) {
    let end = depth;
    while (end < all.length && !isOwn.has(all[end])) end++;
    const run = all.slice(depth, Math.max(end, depth + 1));
    depth += run.length;
    addRun(run);
  }
  if (called.length > 0) addRun(called, `via ${call || frameText(data.frames[called[called.length - 1]])}: `);
  return el("div.stack", el("span.muted", label), list);
}
