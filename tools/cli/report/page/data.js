// The page's data, and what the user has chosen of it. page.cpp writes the data, and layer/format/snapshot.hpp
// has the meaning of a report's members.

/**
 * @typedef {{requested: number, held: number, peak_requested: number, peak_held: number}} Usage
 * @typedef {[seconds: number, held: number, requested: number]} Sample
 * @typedef {{path: ?number, name: string, is_caller: boolean, is_rest: boolean, is_band: boolean, growth: string,
 *            error: string, estimated: boolean, bytes: number[]}} GrowthRow
 *   `name` is for a row without a path. `growth` is empty unless the row grows. `bytes` has one value a sample.
 * @typedef {{seconds: number[], period: string, rows: GrowthRow[], notes: string[]}} Growth
 * @typedef {{usage: Usage, kinds: Record<string, Usage>, history: Sample[], growth: Growth}} Memory
 * @typedef {{name: string, total: number, max_alloc: number, budget: ?number, peer_resident: number,
 *            memory: Memory}} Device
 * @typedef {{scope: string, name: string, full_name: string, location: string, path: string,
 *            runtime: string, line: number}} Frame
 *   `scope` has the namespaces and classes before `name`. Frames on one line of source have the same `line`.
 * @typedef {{all: number[], own: number[], call: string, calls_library: boolean}} Stack
 *   Indices into the frames, innermost first. `own` leaves out the frames of runtimes. `call` is what the
 *   innermost of those own frames called, such as dpnp.ones.
 * @typedef {{bytes: number, estimated: boolean}} Amount
 * @typedef {Amount & {stack: ?number, kind: string, blocks: number, variance: number}} Site
 * @typedef {[offset: number, slotSize: number, slots: string]} Run
 * @typedef {{address: string, size: number, requested: number, live_blocks: number, opened_at: ?number,
 *            runs: ?Run[]}} Slab
 * @typedef {{device: ?number, kind: string, open: boolean, held: number, requested: number,
 *            live_blocks: number, slabs: Slab[], omitted_slabs: number}} Pool
 * @typedef {{number: number, id: string, message: string, stack: ?number, pools: Pool[]}} Failure
 * @typedef {{device: ?number, moment: string, seconds: number, requested: number, held: number, sites: Site[],
 *            omitted_sites: number, omitted_bytes: number, failure: ?Failure, memory: string, label: string,
 *            title: string, purposes: string, pools_moment: string, near_peak: ?{pools: Pool[]}}} Profile
 * @typedef {{address: string, size: number, kind: string, device: ?number, allocated_at: ?number}} Block
 * @typedef {{thread: number, function: string, size: number, address: string}} Call
 * @typedef {{id: string, severity: string, seconds: number, count: number, device: ?number, message: string,
 *            details: string[], places: {label: string, stack: ?number}[], advice: string}} Finding
 * @typedef {Finding & {ranks: string, shown_for: string}} SharedFinding
 * @typedef {{index: number, name: string, file: string, host: string, moment: string, device: Usage,
 *            host_peak: number, fullness: number, findings: string, finding_counts: number[],
 *            grave: boolean}} Rank
 * @typedef {{version: number,
 *            process: {pid: number, host: string, rank: ?number, command: string, started: number,
 *                      seconds: number, zemem: string},
 *            settings: Record<string, string>,
 *            totals: {usage: Usage, idle: number, requests: number, pooled_requests: number,
 *                     live_blocks: number, driver_allocations: number, live_driver_allocations: number},
 *            devices: Device[], host: Memory, profiles: Profile[], pools: Pool[], blocks: Block[],
 *            recent_calls: Call[], findings: Finding[], first_profile: ?number, estimate_note: string,
 *            blind_spot_note: string, abridged: boolean, objects: Change[],
 *            later_failure?: {device: ?number, id: string, seconds: number, message: string, stack: ?number}
 *           }} RankReport
 * @typedef {{memory: string, path: ?number, stacks: (?number)[], calls: string[], distance: number,
 *            direction: "grown" | "declined" | "uncertain" | "unchanged", growth: string, error: string,
 *            before: string, after: string, former: string, callers: Change[]}} Change
 *   `stacks` has the whole stacks of a change that has no callers. For the objects of one report, `before` is the
 *   count at the peak and `after` is the live count.
 * @typedef {{title: string, total: string, notes: string[], changes: Change[], objects: Change[]}} Comparison
 */

const dataLines = (document.getElementById("data")?.textContent ?? "").split("\n");

/**
 * What all ranks share. `ranks` has the worst first.
 * @type {{frames: Frame[], stacks: Stack[], ranks: Rank[], absent_ranks: string, findings: SharedFinding[],
 *         finding_notes: string[], deviations_in_error: number}}
 */
const data = JSON.parse(dataLines[0]);
/** Null unless this is the page of --diff. @type {?Comparison[]} */
const comparisons = JSON.parse(dataLines[1]);
const manyRanks = data.ranks.length > 1;

/** @param {Rank} rank @returns {RankReport} */
function reportOf(rank) {
  return JSON.parse(dataLines[2 + rank.index]);
}

/** @param {RankReport} report @param {?number} device null for the host */
function memoryOf(report, device) {
  return device === null ? report.host : report.devices[device].memory;
}

/** @param {?number} stack @returns {Frame[]} the program's own frames, innermost first */
function callPath(stack) {
  return stack === null ? [] : data.stacks[stack].own.map((index) => data.frames[index]);
}

/** The text in the search box, and which frames and stacks contain it. */
class Search {
  /** @param {string} typed */
  constructor(typed) {
    this.text = typed.trim().toLowerCase();
    const contains = (/** @type {Frame} */ { full_name, path, location }) =>
      `${full_name} (${location}) ${location} ${path}`.toLowerCase().includes(this.text);
    this.frames = new Set(this.text ? data.frames.filter(contains) : []);
  }

  /** Any frame counts, also a runtime's. Without a text, every stack matches. @param {?number} stack */
  matches(stack) {
    if (!this.text) return true;
    return stack !== null && data.stacks[stack].all.some((index) => this.frames.has(data.frames[index]));
  }
}

let search = new Search("");
