// The page's sections, and their order.

function masthead() {
  const { command, rank, pid, host, started } = report.process;
  const start = new Date(started * 1000);
  const facts = [
    rank !== null && `rank ${rank}`,
    `pid ${pid} on ${host}`,
    !Number.isNaN(start.getTime()) && `started ${start.toISOString().replace(/T(\d+:\d+).*/, " $1 UTC")}`,
    `written ${data.ranks[0].moment}`,
  ];
  return el(
    "header.masthead",
    el("span.brand", "zemem"),
    el("div", el("h1", command), el("p.muted", facts.filter(Boolean).join(" · "))),
  );
}

function tiles() {
  const { usage, idle, requests, pooled_requests, live_blocks, driver_allocations } = report.totals;
  const { fullness, findings, grave } = data.ranks[0];
  /** @param {string} label @param {string} value @param {string} note */
  const tile = (label, value, note, alarming = false) =>
    el(
      alarming ? "div.tile.alarming" : "div.tile",
      el("span.muted", label),
      el("strong", value),
      el("span.muted", note),
    );
  return el(
    "div.tiles",
    tile("Peak held", size(usage.peak_held), `${size(usage.peak_requested)} requested`),
    tile(
      "Fullest device",
      percent(fullness),
      report.devices.some((device) => device.budget !== null)
        ? "of its budget, at the peak"
        : "of its total, at the peak",
      fullness >= 0.9,
    ),
    tile("Live when written", size(usage.requested), `${counted(live_blocks, "block")}, ${size(idle)} idle`),
    tile(
      "Requests",
      requests.toLocaleString("en"),
      `${percent(pooled_requests / requests)} pooled, ${driver_allocations.toLocaleString("en")} to the driver`,
    ),
    tile("Findings", report.findings.length.toLocaleString("en"), findings || "none", grave),
  );
}

function ranksCard() {
  const highest = data.ranks.reduce((most, rank) => Math.max(most, rank.peak_held), 0);
  const aside = `The rest of the page shows ${data.ranks[0].name}, and the findings of all`;
  return card(
    `${counted(data.ranks.length, "report")}, worst first`,
    el("span.muted", aside),
    table(
      ["", "Host", ">Peak held", "", ">Of limit", ">Held", "Findings", "Written", "File"],
      data.ranks,
      6,
      (rank) => [
        el("b", rank.name),
        rank.host,
        size(rank.peak_held),
        bar(["held", rank.peak_held / highest], ["requested", rank.held / highest]),
        percent(rank.fullness),
        size(rank.held),
        el(rank.grave ? "span.alarming" : "span", rank.findings),
        rank.moment,
        rank.file,
      ],
    ),
    data.absent_ranks && el("p.caption", `No report from rank ${data.absent_ranks}.`),
  );
}

function sitesCard() {
  const weight = (/** @type {Site} */ site) => Math.max(site.peak_bytes, site.live_bytes);
  const sites = [...report.sites].sort((one, other) => weight(other) - weight(one));
  if (sites.length === 0)
    return card("Largest call sites", null, el("p.muted", "The report has no call sites."));
  const row = (/** @type {Site} */ site) =>
    disclosure(
      "details.site",
      el(
        "summary",
        stackName(site.stack),
        el("span.number", (site.sampled ? "~ " : "") + size(site.peak_bytes)),
        bar(["held", site.peak_bytes / weight(sites[0])], ["requested", site.live_bytes / weight(sites[0])]),
        el("span.number.muted", `${size(site.live_bytes)} live`),
      ),
      () => [el("p.caption", `${counted(site.live_blocks, "live block")}`), stackView("at", site.stack)],
    );
  return card(
    "Largest call sites",
    legend(["held", "at the peak"], ["requested", "live"]),
    gradualList(sites, 6, row),
    sites.some((site) => site.sampled) &&
      el("p.caption", "~ Pooled blocks, counted at the call that opened their slab; --check=full is exact."),
  );
}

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
  return card(
    manyRanks ? "Findings of all reports" : "Findings",
    null,
    data.findings.length === 0 ? el("p.muted", "None.") : gradualList(data.findings, 12, findingView),
    data.omitted_findings > 0 &&
      el("p.caption", `${counted(data.omitted_findings, "more finding")} left out of the merge.`),
  );
}

function appendix() {
  /** @param {string} title @param {() => Child} content */
  const part = (title, content) => disclosure("details.appendix", el("summary", title), () => [content()]);
  const blocks = () =>
    table(["Address", ">Size", "Kind", "Allocated at"], report.blocks, 20, (block) => [
      el("code", block.address),
      size(block.size),
      memoryName(block),
      stackName(block.allocated_at),
    ]);
  const calls = () =>
    table([">Thread", "Function", ">Size", "Address"], report.recent_calls, 64, (call) => [
      String(call.thread),
      call.function,
      call.size > 0 && size(call.size),
      call.address === "0x0" ? "failed" : el("code", call.address),
    ]);
  const settings = () =>
    table(["Setting", "Value"], Object.entries(report.settings), 64, (setting) => setting);
  return el(
    "section.card",
    report.blocks.length > 0 && part("Largest live blocks", blocks),
    report.recent_calls.length > 0 && part("Recent calls", calls),
    part(`Settings of zemem ${report.process.zemem}`, settings),
  );
}

function drawPage() {
  const [first, ...others] = chartedMemories();
  document.title = visible(`zemem: ${report.process.command}`);
  filled(/** @type {HTMLElement} */ (document.getElementById("page")), [
    masthead(),
    manyRanks && ranksCard(),
    tiles(),
    el(
      "div.columns",
      el("div", memoryChart(first), findingsCard()),
      el("div", sitesCard(), slabsCard(), others.length > 0 && gradualList(others, 8, memoryChart)),
    ),
    appendix(),
  ]);
}

drawPage();
