// The report as plain data. Member names are the JSON keys; docs/report-format.md describes them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/units.hpp"

namespace zemem::snapshot {

inline constexpr const char* format_name = "zemem-report";
inline constexpr int format_version = 1;

using StackIndex = std::optional<std::uint32_t>;   // into Report::stacks
using DeviceIndex = std::optional<std::uint32_t>;  // into Report::devices; none for host memory

// Written as "0x...", because many JSON readers round numbers above 2^53.
struct Hex {
  Address value = 0;
};

struct Process {
  std::int64_t pid = 0;
  std::string host;
  std::optional<std::int64_t> rank;
  std::string command;
  std::int64_t started = 0;  // Unix time
  double seconds = 0;        // from the layer's start to this report
  std::string reason;        // exit, finding, growth, periodic, abort or request
  std::string zemem;         // the writer's version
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

struct Memory {
  Usage usage;
  std::map<std::string, Usage> kinds;  // device and shared, or host
  std::vector<Sample> history;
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
};

using Stack = std::vector<Frame>;  // innermost first

struct Site {
  StackIndex stack;
  bool sampled = false;  // an estimate: all blocks of the slabs that this call made the pool allocate
  Bytes live_bytes = 0;
  std::uint64_t live_blocks = 0;
  Bytes peak_bytes = 0;  // its share at the moment when the sum over all sites peaked
};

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

struct Report {
  std::string format = format_name;
  int version = format_version;
  Process process;
  std::map<std::string, std::string> settings;
  Totals totals;
  std::vector<Device> devices;
  Memory host;
  std::vector<Stack> stacks;
  std::vector<Site> sites;
  std::vector<Pool> pools;
  std::vector<Block> blocks;  // the largest live blocks, then the latest freed ones, newest first
  std::uint64_t omitted_blocks = 0;
  std::vector<Call> recent_calls;  // oldest first within each thread
  std::vector<Finding> findings;
};

}  // namespace zemem::snapshot
