// The lines that created many command lists, queues or other driver objects.

/** @param {Change} line @param {string} kind @returns {HTMLElement} */
function objectRow(line, kind, isCaller = false) {
  const summary = el(
    "summary",
    isCaller ? callerName(line.path) : pathName(callPath(line.path)),
    el("span.number", line.before),
    el("span.number.muted", [...line.calls.slice(0, 2), `${kind} at the peak`, `${line.after} live`].join(" · ")),
  );
  const content = () => changeDetails(line, (caller) => objectRow(caller, kind, true));
  return disclosure("details.site.objects", summary, content, line.callers.length > 0);
}

/** @param {RankReport} report */
function objectsCard({ objects }) {
  const lines = matchingChanges(objects);
  if (lines.length === 0) return null;
  return card(
    "Driver objects",
    el("span.muted", "Their memory is in none of the byte counts"),
    gradualList(lines, 8, (line) => objectRow(line, line.memory)),
  );
}
