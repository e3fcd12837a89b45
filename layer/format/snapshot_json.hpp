// The report's JSON form, in both directions. Slow to compile: include it in few places.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "format/snapshot.hpp"

template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

namespace zemem::snapshot {

inline void to_json(nlohmann::json& out, const Hex& hex) { out = fmt::format("{:#x}", hex.value); }
inline void from_json(const nlohmann::json& in, Hex& hex) { hex.value = parse_count(in.get<std::string>()); }

// Samples and runs are most of a large report, so they are arrays without keys.
inline void to_json(nlohmann::json& out, const Sample& sample) {
  out = {sample.seconds, sample.held, sample.requested};
}
inline void from_json(const nlohmann::json& in, Sample& sample) {
  sample = {in.at(0).get<double>(), in.at(1).get<Bytes>(), in.at(2).get<Bytes>()};
}
inline void to_json(nlohmann::json& out, const Run& run) { out = {run.offset, run.slot_size, run.slots}; }
inline void from_json(const nlohmann::json& in, Run& run) {
  run = {in.at(0).get<Bytes>(), in.at(1).get<Bytes>(), in.at(2).get<std::string>()};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Process, pid, host, rank, command, started, seconds, reason, zemem)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Usage, requested, held, peak_requested, peak_held)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Totals, usage, idle, requests, pooled_requests, live_blocks,
                                   driver_allocations, live_driver_allocations)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Memory, usage, kinds, history)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Device, name, integrated, relaxed_limits, total, max_alloc, usable, budget,
                                   peer_resident, memory)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Frame, function, file, line, library, offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, stack, sampled, live_bytes, live_blocks, peak_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Slab, address, size, requested, live_blocks, opened_at, runs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pool, device, kind, open, held, requested, live_blocks, slabs,
                                   omitted_slabs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Block, address, size, kind, device, live, pooled, allocated_at, freed_at)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Call, thread, function, size, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, label, stack)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, id, severity, seconds, count, device, message, details, places,
                                   advice)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, format, version, process, settings, totals, devices, host, stacks,
                                   sites, pools, blocks, omitted_blocks, recent_calls, findings)

}  // namespace zemem::snapshot
