// The page's data. layer/format/snapshot.hpp has the meaning of the report's members.

/**
 * @typedef {{requested: number, held: number, peak_requested: number, peak_held: number}} Usage
 * @typedef {[seconds: number, held: number, requested: number]} Sample
 * @typedef {{usage: Usage, kinds: Record<string, Usage>, history: Sample[]}} Memory
 * @typedef {{name: string, total: number, max_alloc: number, budget: ?number, peer_resident: number,
 *            memory: Memory}} Device
 * @typedef {{name: string, location: string, path: string}} Frame
 * @typedef {{frames: Frame[], user_frame: number}} Stack
 * @typedef {{stack: ?number, sampled: boolean, live_bytes: number, live_blocks: number,
 *            peak_bytes: number}} Site
 * @typedef {[offset: number, slotSize: number, slots: string]} Run
 * @typedef {{address: string, size: number, requested: number, live_blocks: number, opened_at: ?number,
 *            runs: ?Run[]}} Slab
 * @typedef {{device: ?number, kind: string, open: boolean, held: number, requested: number,
 *            live_blocks: number, slabs: Slab[], omitted_slabs: number}} Pool
 * @typedef {{address: string, size: number, kind: string, device: ?number, allocated_at: ?number}} Block
 * @typedef {{thread: number, function: string, size: number, address: string}} Call
 * @typedef {{id: string, severity: string, seconds: number, count: number, device: ?number, message: string,
 *            details: string[], places: {label: string, stack: ?number}[], advice: string}} Finding
 * @typedef {Finding & {ranks: string, shown_for: string}} SharedFinding
 * @typedef {{name: string, file: string, host: string, moment: string, peak_held: number, held: number,
 *            fullness: number, findings: string, grave: boolean}} Rank
 * @typedef {{process: {pid: number, host: string, rank: ?number, command: string, started: number,
 *                      seconds: number, zemem: string},
 *            settings: Record<string, string>,
 *            totals: {usage: Usage, idle: number, requests: number, pooled_requests: number,
 *                     live_blocks: number, driver_allocations: number, live_driver_allocations: number},
 *            devices: Device[], host: Memory, sites: Site[], pools: Pool[], blocks: Block[],
 *            recent_calls: Call[], findings: Finding[]}} RankReport
 */

/**
 * `report` is that of `ranks[0]`, the worst. `findings` are those of all ranks.
 * @type {{report: RankReport, stacks: Stack[], ranks: Rank[], absent_ranks: string,
 *         findings: SharedFinding[], omitted_findings: number}}
 */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
const report = data.report;
const manyRanks = data.ranks.length > 1;
