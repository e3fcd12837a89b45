// The report as plain data. Member names are the JSON keys; docs/report-format.md describes them.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/units.hpp"

namespace zemem::snapshot {

inline constexpr const char* format_name = "zemem-report";
inline constexpr int format_version = 2;

using StackIndex = std::optional<std::uint32_t>;   // into Report::stacks
using DeviceIndex = std::optional<std::uint32_t>;  // into Report::devices; none for host memory

// Written as "0x...", because many JSON readers round numbers above 2^53.
struct Hex {
  Address value = 0;

  auto operator<=>(const Hex&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

// The sampling variance of an estimate. The variances of different blocks add up.
struct Variance {
  double square_bytes = 0;

  Variance& operator+=(Variance more) {
    square_bytes += more.square_bytes;
    return *this;
  }
};

struct Process {
  std::int64_t pid = 0;
  std::string host;
  std::optional<std::int64_t> rank;
  std::string command;
  std::int64_t started = 0;    // Unix time
  double seconds = 0;          // from the layer's start to this report
  std::string reason;          // exit, finding, growth, periodic, abort, terminate or request
  std::string zemem;           // the writer's version
  bool has_sycl_pool = false;  // SYCL's or OpenMP's own pool was on, and hid the program's small blocks
  std::vector<std::string> arguments;  // with the program first; empty in the report of an older zemem
};

struct Usage {
  Bytes requested = 0;  // by the program, in live blocks
  Bytes held = 0;       // from the driver
  Bytes peak_requested = 0;
  Bytes peak_held = 0;
};

struct Totals {
  Usage usage;
  Bytes idle = 0;  // held from the driver, but in no live block
  std::uint64_t requests = 0;
  std::uint64_t pooled_requests = 0;
  std::uint64_t live_blocks = 0;
  std::uint64_t driver_allocations = 0;
  std::uint64_t live_driver_allocations = 0;
};

// A point of a memory's history. Its values apply from `seconds` until the next sample.
struct Sample {
  double seconds = 0;
  Bytes held = 0;
  Bytes requested = 0;
};

// The live bytes of one call site in a GrowthSample.
struct SiteBytes {
  StackIndex stack;
  Bytes bytes = 0;
  bool estimated = false;
  Variance variance;
};

// A point of a memory's history by call site. Its values apply from `seconds` until the next sample.
struct GrowthSample {
  double seconds = 0;
  std::vector<SiteBytes> largest;
  Bytes other_bytes = 0;  // of all other call sites together
};

// The memory of one device, or of the host.
struct Memory {
  Usage usage;
  std::map<std::string, Usage> kinds;  // such as device and shared, or host
  std::vector<Sample> history;
  std::vector<GrowthSample> growth;
  // How many call paths are in `other_bytes` although their line is unknown. None in the report of an older
  // zemem, which kept the 32 largest call paths of each sample.
  std::optional<std::uint64_t> omitted_growth_sites = 0;
};

struct Device {
  std::string name;
  bool integrated = false;
  bool relaxed_limits = false;  // the driver has the extension
  Bytes total = 0;
  Bytes max_alloc = 0;
  Bytes usable = 0;
  std::optional<Bytes> budget;
  Bytes peer_resident = 0;  // other devices' memory made resident here
  Memory memory;
};

struct Frame {
  std::string function;  // empty where unknown, as is file
  std::string file;
  std::uint32_t line = 0;
  std::string library;
  Hex offset;

  auto operator<=>(const Frame&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

using Stack = std::vector<Frame>;  // innermost first

// A row of equal slots in a slab.
struct Run {
  Bytes offset = 0;
  Bytes slot_size = 0;
  std::string slots;  // a letter each: L live, F freed, . never used
};

struct Slab {
  Hex address;
  Bytes size = 0;
  Bytes requested = 0;
  std::uint64_t live_blocks = 0;
  StackIndex opened_at;
  std::optional<std::vector<Run>> runs;  // none if the report has reached its size limit
};

struct Pool {
  DeviceIndex device;
  std::string kind;
  bool open = true;
  Bytes held = 0;
  Bytes requested = 0;
  std::uint64_t live_blocks = 0;
  std::vector<Slab> slabs;
  std::uint64_t omitted_slabs = 0;
};

// A memory's pools, as they were at an earlier time than the report's.
struct PoolCopy {
  double seconds = 0;
  std::vector<Pool> pools;
};

// The live blocks of one kind of memory that one call stack has allocated.
struct Site {
  StackIndex stack;
  std::string kind;
  Bytes bytes = 0;
  std::uint64_t blocks = 0;
  bool estimated = false;
  Variance variance;
  // Of all sampled blocks that the site has freed so far. With it, a reader can tell how much of their error
  // two reports of one process have in common. None if it is not known.
  std::optional<Variance> freed_variance;
};

// A call that was refused for lack of memory or of budget.
struct Failure {
  std::uint64_t number = 0;  // 1 for the first in its memory
  std::string id;            // of its finding
  std::string message;
  StackIndex stack;
  std::vector<Pool> pools;   // those of its memory
  double pools_seconds = 0;  // before the failure if failures came too fast to copy the pools for each
};

// The process's latest failure, if failures came too fast to write a whole report for each.
struct LaterFailure {
  DeviceIndex device;
  std::uint64_t number = 0;  // 1 for the first in its memory
  double seconds = 0;
  std::string id;
  std::string message;
  Stack frames;
};

// The values of Profile::moment.
inline constexpr const char* live_moment = "live";  // when the report was written
inline constexpr const char* peak_moment = "peak";  // when the requested bytes were highest
inline constexpr const char* failure_moment = "failure";

// Which call sites held one memory at one moment.
struct Profile {
  DeviceIndex device;
  std::string moment;
  double seconds = 0;
  Bytes requested = 0;  // counted, also where the sites are estimates
  Bytes held = 0;
  std::vector<Site> sites;  // largest first
  std::uint64_t omitted_sites = 0;
  Bytes omitted_bytes = 0;
  std::optional<Failure> failure;
  std::optional<PoolCopy> near_peak;  // only in a peak profile, once the memory has fallen from its peak
};

struct ObjectSite {
  StackIndex stack;
  std::uint64_t count = 0;
};

// Which call sites had created the live driver objects of one kind at one moment.
struct ObjectProfile {
  std::string kind;    // such as "command queue"
  std::string moment;  // live, or peak for when the most objects of this kind were live
  std::uint64_t count = 0;
  std::vector<ObjectSite> sites;  // largest first
};

struct Block {
  Hex address;
  Bytes size = 0;
  std::string kind;
  DeviceIndex device;
  bool live = true;
  bool pooled = false;
  StackIndex allocated_at;
  StackIndex freed_at;
};

struct Call {
  std::int64_t thread = 0;
  std::string function;
  Bytes size = 0;
  Hex address;  // 0 where the call failed
};

struct Place {
  std::string label;  // "at", "freed at", "allocated at"
  StackIndex stack;
};

struct Finding {
  std::string id;
  std::string severity;  // error, failure, warning or note
  double seconds = 0;    // when it was first seen
  std::uint64_t count = 0;
  DeviceIndex device;
  std::string message;
  std::vector<std::string> details;
  std::vector<Place> places;
  std::string advice;
};

// The findings of one id that came after the layer's limit of places for that id.
struct OmittedFindings {
  std::string id;
  std::string severity;
  std::uint64_t places = 0;
  std::uint64_t count = 0;  // with the repeats
  Bytes bytes = 0;          // of leaks; else 0
};

struct Report {
  std::string format = format_name;
  int version = format_version;
  Process process;
  std::map<std::string, std::string> settings;
  Totals totals;
  std::vector<Device> devices;
  Memory host;
  std::vector<Stack> stacks;
  // Format 1 did not keep memories apart. Read from such a file, there is one peak profile and one live
  // profile, each of all memories together.
  std::vector<Profile> profiles;
  std::optional<LaterFailure> later_failure;
  std::optional<std::vector<ObjectProfile>> objects{std::in_place};  // none from an older zemem
  std::vector<Pool> pools;
  std::vector<Block> blocks;  // the largest live blocks, then the latest freed ones, newest first
  std::uint64_t omitted_blocks = 0;
  std::vector<Call> recent_calls;  // oldest first within each thread
  std::vector<Finding> findings;
  std::vector<OmittedFindings> omitted_findings;
};

}  // namespace zemem::snapshot
