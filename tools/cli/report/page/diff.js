// The page of --diff: the lines of two reports, from the largest growth to the largest decline.

/** @param {Change} change */
function growthOf({ before, after }) {
  return after.bytes - before.bytes;
}

/** @param {string} label @param {ComparedLine} line */
function comparedCallers(label, { callers, caller_count }) {
  if (callers.length === 0) return null;
  const rows = callers.map((caller) =>
    el(
      "li.compared",
      pathName(callPath(caller.stack), "no further caller"),
      el("span.number", amountText(caller)),
    ),
  );
  const rest =
    caller_count > callers.length &&
    el("li.muted", `and ${counted(caller_count - callers.length, "more caller")}`);
  return el("div.stack", el("span.muted", label), el("ol", ...rows, rest));
}

/** @param {Change} change @param {number} largest the growth of a full bar */
function changeRow(change, largest) {
  const { memory, stack, growth, former, before, after } = change;
  const direction = growthOf(change) > 0 ? "grown" : "declined";
  const summary = el(
    "summary",
    pathName(callPath(stack)),
    el(`span.number.${direction}`, growth),
    bar([direction, Math.abs(growthOf(change)) / largest]),
    el(
      "span.number.muted",
      [former, memory, `${amountText(before)} → ${amountText(after)}`].filter(Boolean).join(" · "),
    ),
  );
  return disclosure("details.site.change", summary, () => [
    stackView("at", stack),
    comparedCallers("old callers", before),
    comparedCallers("new callers", after),
  ]);
}

/** @param {Comparison} comparison */
function comparisonCard({ title, notes, changes }) {
  const largest = changes.reduce((most, change) => Math.max(most, Math.abs(growthOf(change))), 0);
  const matches = (/** @type {Change} */ { stack, before, after }) =>
    search.matches(stack) ||
    [...before.callers, ...after.callers].some((caller) => search.matches(caller.stack));
  const shown = changes.filter(matches);
  return card(
    title,
    legend(["grown", "grew"], ["declined", "declined"]),
    shown.length === 0 &&
      el("p.muted", changes.length === 0 ? "No line changed." : "No changed line matches."),
    gradualList(shown, 8, (change) => changeRow(change, largest)),
    ...notes.map((note) => el("p.caption", note)),
  );
}
