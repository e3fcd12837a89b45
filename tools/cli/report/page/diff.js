// The page of --diff. The command has ranked the lines and their callers, as it does for the text.

/** The changes that match the search, each with only those of its callers that do.
 * @param {Change[]} changes @returns {Change[]} */
function matchingChanges(changes) {
  if (!search.text) return changes;
  return changes
    .map((change) => ({ ...change, callers: matchingChanges(change.callers) }))
    .filter(({ callers, stacks }) => callers.length > 0 || stacks.some((stack) => search.matches(stack)));
}

/** What a change opens into: its callers, or else its stack.
 * @param {Change} change @param {(caller: Change) => Element} callerRow */
function changeDetails({ callers, stacks, path }, callerRow) {
  if (callers.length > 0) return [gradualList(callers, 3, callerRow)];
  return [stackView("at", stacks.length === 1 ? stacks[0] : path)];
}

/** @param {Change} change @param {number} largest the distance of a full bar @returns {HTMLElement} */
function changeRow(change, largest, isCaller = false) {
  const { memory, path, calls, direction, distance, growth, error, former, before, after, callers } = change;
  const facts = [
    error && (direction === "uncertain" ? `within its error of ${error}` : error),
    calls.slice(0, 2).join(", "),
    former,
    memory,
    `${before} → ${after}`,
  ];
  const summary = el(
    "summary",
    isCaller ? callerName(path) : pathName(callPath(path)),
    el(`span.number.${direction}`, growth),
    bar([direction, distance / largest]),
    el("span.number.muted", facts.filter(Boolean).join(" · ")),
  );
  // Where the line is a wrapper around the allocation, its callers are the real answer, so they show at once.
  const content = () => changeDetails(change, (caller) => changeRow(caller, largest, true));
  return disclosure("details.site.change", summary, content, callers.length > 0);
}

/** @param {Change[]} changes */
function changeList(changes) {
  const largest = changes.reduce((most, { distance }) => Math.max(most, distance), 1);
  const shown = matchingChanges(changes);
  if (shown.length > 0) return gradualList(shown, 8, (change) => changeRow(change, largest));
  return el("p.muted", changes.length === 0 ? "No line changed its bytes." : "No changed line matches.");
}

/** @param {Comparison} comparison */
function comparisonCards({ title, total, notes, changes, objects }) {
  return [
    card(
      `${title}: ${total} in all`,
      legend(["grown", "grew"], ["declined", "declined"], ["uncertain", "within its error"]),
      changeList(changes),
      ...notes.map((note) => el("p.caption", note)),
    ),
    objects.length > 0 && card(`${title}: driver objects`, null, changeList(objects)),
  ];
}
