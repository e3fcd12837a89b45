// The page's sections, their order, and the controls that choose a rank, a memory and a moment.

/** The parts of the page that are drawn again when a choice changes. */
const regions = {
  masthead: el("header.masthead"),
  comparisons: el("div.columns"),
  tiles: el("div.tiles"),
  choices: el("div.choices"),
  profile: el("div"),
  appendix: el("section.card"),
};
/** Draws the open profile, for instance after the search has changed. */
let drawProfile = () => {};

/** @param {Rank} rank @param {RankReport} report */
function masthead(rank, { process }) {
  const start = new Date(process.started * 1000);
  const facts = [
    process.rank !== null && `rank ${process.rank}`,
    `pid ${process.pid} on ${process.host}`,
    !Number.isNaN(start.getTime()) && `started ${start.toISOString().replace(/T(\d+:\d+).*/, " $1 UTC")}`,
    `written ${rank.moment}`,
  ];
  return [
    el("span.brand", "zemem"),
    el("div", el("h1", process.command), el("p.muted", facts.filter(Boolean).join(" · "))),
  ];
}

/** @param {Rank} rank @param {RankReport} report */
function tiles({ device, host_peak, fullness, findings, finding_counts, grave }, report) {
  const { usage, idle, requests, pooled_requests, live_blocks, driver_allocations } = report.totals;
  /** @param {string} label @param {string} value @param {string} note */
  const tile = (label, value, note, alarming = false) =>
    el(
      alarming ? "div.tile.alarming" : "div.tile",
      el("span.muted", label),
      el("strong", value),
      el("span.muted", note),
    );
  const limit = report.devices.some(({ budget }) => budget !== null) ? "budget" : "total";
  return [
    tile(
      report.devices.length > 1 ? "Peak of the fullest device" : "Device peak",
      size(device.peak_held),
      `${percent(fullness)} of its ${limit}`,
      fullness >= 0.9,
    ),
    tile("Host peak", size(host_peak), `${size(report.host.usage.peak_requested)} requested`),
    tile("Live when written", size(usage.requested), `${counted(live_blocks, "block")}, ${size(idle)} idle`),
    tile(
      "Requests",
      requests.toLocaleString("en"),
      `${percent(pooled_requests / requests)} pooled, ${driver_allocations.toLocaleString("en")} to the driver`,
    ),
    tile(
      "Findings",
      finding_counts.reduce((sum, count) => sum + count).toLocaleString("en"),
      findings || "none",
      grave,
    ),
  ];
}

/** @param {RankReport} report */
function appendix(report) {
  /** @param {string} title @param {() => Child} content */
  const part = (title, content) => disclosure("details.appendix", el("summary", title), () => [content()]);
  const blocks = () =>
    table(["Address", ">Size", "Kind", "Allocated at"], report.blocks, 20, (block) => [
      el("code", block.address),
      size(block.size),
      memoryName(block),
      pathName(callPath(block.allocated_at)),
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
  const live = counted(report.totals.live_blocks, "live block");
  return [
    report.blocks.length > 0 && part(`The largest ${report.blocks.length} of ${live}`, blocks),
    report.recent_calls.length > 0 && part("Recent calls", calls),
    part(`Settings of zemem ${report.process.zemem}`, settings),
  ];
}

/** @param {RankReport} report @param {?Profile} profile */
function profileSections(report, profile) {
  const isOfOneMemory = profile !== null && report.version > 1;
  const [memory, ...others] = isOfOneMemory ? [profile.device] : usedMemories(report);
  return [
    report.abridged &&
      el(
        "p.unlisted",
        "A page of many reports has less detail for all but the worst. Open this report's file alone to see everything.",
      ),
    report.blind_spot_note && el("p.unlisted", report.blind_spot_note),
    hasBug() && findingsCard(),
    el(
      "div.columns",
      el("div", sitesCard(report, profile), slabsCard(report, profile)),
      el(
        "div",
        memoryCard(report, memory),
        isOfOneMemory && growthCard(report, profile),
        objectsCard(report),
        others.length > 0 && gradualList(others, 8, (each) => memoryCard(report, each)),
      ),
    ),
    profile && icicleCard(profile),
    !hasBug() && findingsCard(),
  ];
}

/** A row of buttons, of which one is chosen. @template Item
 * @param {string} label @param {Item[]} items @param {Item} first @param {(item: Item) => string} name
 * @param {(item: Item) => void} choose */
function tabs(label, items, first, name, choose) {
  const buttons = items.map((item, index) =>
    button(
      "tab",
      () => {
        markChosen(buttons, buttons[index]);
        choose(item);
      },
      name(item),
    ),
  );
  markChosen(buttons, buttons[items.indexOf(first)]);
  const group = el("div.tabs", el("span.muted", label), ...buttons);
  group.setAttribute("role", "group");
  group.setAttribute("aria-label", label);
  return group;
}

/** @param {Rank} rank */
function openRank(rank) {
  const report = reportOf(rank);
  const moments = el("div");
  /** @param {?Profile} profile */
  const openProfile = (profile) => {
    drawProfile = () => show(regions.profile, profileSections(report, profile));
    drawProfile();
  };
  /** Opens at `first`, or else at the memory's latest failure or its peak. @param {string} memory @param {Profile=} first */
  const openMemory = (memory, first) => {
    const profiles = report.profiles.filter((profile) => profile.memory === memory).slice(0, 16);
    first ??=
      profiles.findLast(({ failure }) => failure) ??
      profiles.find(({ moment }) => moment === "peak") ??
      profiles[0];
    show(moments, [tabs("Moment", profiles, first, ({ label }) => label, openProfile)]);
    openProfile(first);
  };

  document.title = visible(`zemem: ${report.process.command}`);
  show(regions.masthead, masthead(rank, report));
  show(regions.tiles, tiles(rank, report));
  show(regions.appendix, appendix(report));
  const first = report.profiles[report.first_profile ?? 0];
  const memories = [...new Set(report.profiles.map(({ memory }) => memory))];
  show(regions.choices, first ? [tabs("Memory", memories, first.memory, String, openMemory), moments] : []);
  if (first) openMemory(first.memory, first);
  else openProfile(null);
}

/** @param {Rank[]} ranks @param {Rank} first the one that is open */
function ranksCard(ranks, first) {
  const highest = ranks.reduce((most, rank) => Math.max(most, rank.device.peak_held), 0);
  /** @param {Rank} rank */
  const opener = (rank) => {
    const open = () => {
      markChosen(view.querySelectorAll(".tab"), element);
      openRank(rank);
    };
    const element = button("tab", open, comparisons ? ["old", "new"][rank.index] : rank.name);
    markChosen([element], rank === first ? element : null);
    return element;
  };
  const view = card(
    comparisons ? "The two reports" : `${counted(ranks.length, "report")}, worst first`,
    el("span.muted", "Choose one to see it below"),
    table(
      ["", ">Device peak", "", ">Of limit", ">Host peak", "Findings", "Host", "Written", "File"],
      ranks,
      6,
      (rank) => [
        opener(rank),
        size(rank.device.peak_held),
        bar(["held", rank.device.peak_held / highest], ["requested", rank.device.held / highest]),
        percent(rank.fullness),
        size(rank.host_peak),
        el(rank.grave ? "span.alarming" : "span", rank.findings),
        rank.host,
        rank.moment,
        rank.file,
      ],
    ),
    !comparisons && data.absent_ranks && el("p.caption", `No report from rank ${data.absent_ranks}.`),
  );
  return view;
}

function drawComparisons() {
  show(regions.comparisons, comparisons?.map((comparison) => el("div", ...comparisonCards(comparison))) ?? []);
}

function searchBox() {
  const input = /** @type {HTMLInputElement} */ (el("input.search"));
  input.type = "search";
  input.placeholder = "Search functions, files and libraries";
  input.setAttribute("aria-label", "Search all frames");
  input.addEventListener("input", () => {
    search = new Search(input.value);
    drawComparisons();
    drawProfile();
  });
  return input;
}

function drawPage() {
  const ranks = comparisons ? [...data.ranks].sort((one, other) => one.index - other.index) : data.ranks;
  const first = ranks[comparisons ? 1 : 0];
  filled(/** @type {HTMLElement} */ (document.getElementById("page")), [
    regions.masthead,
    comparisons &&
      el("div.toolbar", el("h2", `Growth from ${ranks[0].file} to ${ranks[1].file}`), searchBox()),
    regions.comparisons,
    manyRanks && ranksCard(ranks, first),
    regions.tiles,
    el("div.toolbar", regions.choices, !comparisons && searchBox()),
    regions.profile,
    regions.appendix,
  ]);
  drawComparisons();
  openRank(first);
}

drawPage();
