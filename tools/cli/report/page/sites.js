// The call sites of a profile, added up by line. A row opens into its callers.

/**
 * @typedef {Site & {path: Frame[]}} PathedSite
 * @typedef {Amount & {frame: Frame | undefined, blocks: number, sites: PathedSite[]}} Group
 *   The sites that have the same line at one depth of their paths. No frame: their paths end before it.
 */

/** Largest first. @param {PathedSite[]} sites @param {number} depth @returns {Group[]} */
function groupsAt(sites, depth) {
  /** @type {Map<number, Group>} */
  const groups = new Map();
  for (const site of sites) {
    const frame = site.path[depth];
    const key = frame?.line ?? -1;
    const group = groups.get(key) ?? { frame, bytes: 0, blocks: 0, estimated: false, sites: [] };
    groups.set(key, group);
    group.bytes += site.bytes;
    group.blocks += site.blocks;
    group.estimated ||= site.estimated;
    group.sites.push(site);
  }
  return [...groups.values()].sort((one, other) => other.bytes - one.bytes);
}

/** The first depth from `depth` on at which the paths differ or end. @param {Frame[][]} paths @param {number} depth */
function sharedDepth(paths, depth) {
  while (paths.every((path) => depth < path.length && path[depth].line === paths[0][depth].line)) depth++;
  return depth;
}

/** @param {Site[]} sites @returns {Amount} */
function sumOf(sites) {
  return {
    bytes: sites.reduce((sum, site) => sum + site.bytes, 0),
    estimated: sites.some((site) => site.estimated),
  };
}

/** @param {Group} group @param {number} depth @param {number} total the bytes of a full bar @returns {HTMLElement} */
function siteRow(group, depth, total) {
  const { sites, bytes, blocks, estimated } = group;
  const parting = sharedDepth(
    sites.map((site) => site.path),
    depth,
  );
  const shared = sites[0].path.slice(depth, parting);
  const kinds = [...new Set(sites.map((site) => site.kind))];
  const hasUnusualKind = kinds.some((kind) => !["", "device", "host"].includes(kind));
  const callers = groupsAt(sites, parting);
  const stacks = sites.flatMap((site) => (depth > 0 || site.stack === null ? [] : [data.stacks[site.stack]]));
  const calls = [...new Set(stacks.filter((stack) => stack.calls_library).map((stack) => stack.call))];
  const facts = [
    errorText(sites),
    calls.slice(0, 2).join(", "),
    hasUnusualKind && kinds.join(", "),
    callers.length > 1 && counted(callers.length, "caller"),
    blocks > 0 && (estimated ? "~" : "") + counted(blocks, "block"),
    percent(bytes / total),
  ];
  const summary = el(
    "summary",
    pathName(shared, depth > 0 ? "no further caller" : "no stack"),
    el("span.number", amountText(group)),
    bar([estimated ? "estimate" : "requested", bytes / total]),
    el("span.number.muted", facts.filter(Boolean).join(" · ")),
  );
  const content = () =>
    callers.length === 1
      ? [stackView("at", sites[0].stack)]
      : [
          shared.length > 1 &&
            el(
              "div.stack",
              el("span.muted", "at"),
              el("ol", ...shared.map((frame) => el("li", frameView(frame)))),
            ),
          el("p.caption", "Called from"),
          gradualList(callers, 6, (caller) => siteRow(caller, parting, total)),
        ];
  // A line with most of the memory and several callers is often a wrapper, and they are the real answer.
  return disclosure("details.site", summary, content, depth === 0 && callers.length > 1 && bytes > total / 2);
}

/** The sites that match the search. @param {Profile} profile @returns {PathedSite[]} */
function matchingSites(profile) {
  return profile.sites
    .filter((site) => search.matches(site.stack))
    .map((site) => ({ ...site, path: callPath(site.stack) }));
}

/** @param {RankReport} report @param {Profile} profile @param {PathedSite[]} sites */
function searchNote(report, profile, sites) {
  if (sites.length > 0)
    return `${sites.length} of ${counted(profile.sites.length, "call path")} match, with ${amountText(sumOf(sites))}.`;
  const elsewhere = report.profiles.filter((other) => other.sites.some((site) => search.matches(site.stack)));
  const names = elsewhere.slice(0, 8).map((other) => `${other.memory} (${other.label})`);
  return `No call path matches here.${names.length > 0 ? ` Some do in: ${names.join(", ")}.` : ""}`;
}

/** @param {{message: string, stack: ?number}} failure */
function failureView({ message, stack }) {
  return disclosure("details.refusal", el("summary", message), () => [stackView("at", stack)]);
}

/** @param {RankReport} report @param {?Profile} profile */
function sitesCard(report, profile) {
  if (!profile) return card("Call sites", null, el("p.muted", "The report has no call sites."));
  const sites = matchingSites(profile);
  const total = profile.sites.reduce((sum, site) => sum + site.bytes, profile.omitted_bytes);
  const estimated = profile.sites.some((site) => site.estimated);
  const lines = groupsAt(sites, 0);
  const omitted = amountText({ bytes: profile.omitted_bytes, estimated });
  return card(
    "Call sites",
    el("span.muted", `${size(profile.requested)} requested, ${size(profile.held)} held`),
    report.later_failure && failureView(report.later_failure),
    el("p.profile-title", profile.title),
    profile.purposes && el("p", profile.purposes),
    profile.failure && failureView(profile.failure),
    search.text && readout(searchNote(report, profile, sites)),
    profile.sites.length === 0 &&
      el("p.muted", profile.requested > 0 ? "None of the live blocks was sampled." : "Nothing was live."),
    el(
      "div.lines",
      gradualList(lines, 8, (line) => siteRow(line, 0, total)),
    ),
    profile.omitted_sites > 0 &&
      el(
        "p.caption",
        `${counted(profile.omitted_sites, "more call site")}, with ${omitted} together, did not fit.`,
      ),
    estimated && el("p.caption", report.estimate_note),
  );
}
