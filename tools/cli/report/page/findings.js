// The findings of all reports.

/** @param {SharedFinding} finding @param {number} index */
function findingView(finding, index) {
  const severity = ["error", "failure", "note"].includes(finding.severity) ? finding.severity : "warning";
  const spread = manyRanks
    ? `${counted(finding.count, "time")} in ${finding.ranks}`
    : `${finding.count > 1 ? `${counted(finding.count, "time")}, first ` : ""}at ${duration(finding.seconds)}`;
  const summary = el(
    "summary",
    el("span.badge", finding.severity),
    el("b", finding.id),
    el("span.muted", spread),
    el("span.message", finding.message),
  );
  return disclosure(
    `details.finding.${severity}`,
    summary,
    () => [
      finding.ranks !== finding.shown_for && el("p.muted", `Shown for ${finding.shown_for}.`),
      ...finding.details.map((detail) => el("p.detail", detail)),
      ...finding.places.map((place) => stackView(place.label, place.stack)),
      finding.advice && el("p.advice", finding.advice),
    ],
    index < 3,
  );
}

function findingsCard() {
  const findings = data.findings.filter(
    ({ places }) => !search.text || places.some(({ stack }) => search.matches(stack)),
  );
  return card(
    manyRanks ? "Findings of all reports" : "Findings",
    search.text && el("span.muted", `${findings.length} of ${data.findings.length} match`),
    ...data.finding_notes.map((note) => el("p.unlisted", note)),
    data.findings.length === 0 ? el("p.muted", "None.") : gradualList(findings, 12, findingView),
  );
}

/** A bug matters more than where the memory went, so it goes to the top of the page. */
function hasBug() {
  return data.findings.some(({ severity, id }) => severity === "error" && id !== "leak");
}
