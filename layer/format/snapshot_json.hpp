// The JSON form of a report. The JSON library is slow to compile, so include this in few files.
#pragma once

#include <fmt/format.h>

#include <concepts>
#include <nlohmann/json.hpp>

#include "format/logged_finding.hpp"
#include "format/snapshot.hpp"

template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(); }
};

namespace zemem::snapshot {

// A struct's members are listed once, below, and both the writer and the reader work from that list.
// ZEMEM_JSON_OBJECT makes a struct an object with a key for each member, and ZEMEM_JSON_ARRAY makes it an
// array of its members in order. Both define for_each_member(value, visit), which calls visit(name, member).
template <typename Type>
inline constexpr bool is_json_array = false;

#define ZEMEM_VISIT_MEMBER(member) visit(#member, value.member);
#define ZEMEM_JSON_OBJECT(Type, ...)                                           \
  template <typename Value, typename Visit>                                    \
  requires std::same_as<std::remove_const_t<Value>, Type>                      \
  void for_each_member(Value& value, Visit visit) {                            \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(ZEMEM_VISIT_MEMBER, __VA_ARGS__)) \
  }
#define ZEMEM_JSON_ARRAY(Type, ...)                 \
  template <>                                       \
  inline constexpr bool is_json_array<Type> = true; \
  ZEMEM_JSON_OBJECT(Type, __VA_ARGS__)

// Samples and runs are most of a large report, so they do without keys.
ZEMEM_JSON_ARRAY(Sample, seconds, held, requested)
ZEMEM_JSON_ARRAY(Run, offset, slot_size, slots)
ZEMEM_JSON_ARRAY(SiteBytes, stack, bytes, estimated, variance)
ZEMEM_JSON_ARRAY(ObjectSite, stack, count)
ZEMEM_JSON_ARRAY(GrowthSample, seconds, largest, other_bytes)
ZEMEM_JSON_OBJECT(Process, pid, host, rank, command, arguments, started, seconds, reason, zemem,
                  has_sycl_pool)
ZEMEM_JSON_OBJECT(Usage, requested, held, peak_requested, peak_held)
ZEMEM_JSON_OBJECT(Totals, usage, idle, requests, pooled_requests, live_blocks, driver_allocations,
                  live_driver_allocations)
ZEMEM_JSON_OBJECT(Memory, usage, kinds, history, growth, omitted_growth_sites)
ZEMEM_JSON_OBJECT(Device, name, integrated, relaxed_limits, total, max_alloc, usable, budget, peer_resident,
                  memory)
ZEMEM_JSON_OBJECT(Frame, function, file, line, library, offset)
ZEMEM_JSON_OBJECT(Site, stack, kind, bytes, blocks, estimated, variance, freed_variance)
ZEMEM_JSON_OBJECT(Slab, address, size, requested, live_blocks, opened_at, runs)
ZEMEM_JSON_OBJECT(Pool, device, kind, open, held, requested, live_blocks, slabs, omitted_slabs)
ZEMEM_JSON_OBJECT(PoolCopy, seconds, pools)
ZEMEM_JSON_OBJECT(LaterFailure, device, number, seconds, id, message, frames)
ZEMEM_JSON_OBJECT(ObjectProfile, kind, moment, count, sites)
ZEMEM_JSON_OBJECT(Failure, number, id, message, stack, pools, pools_seconds)
ZEMEM_JSON_OBJECT(Profile, device, moment, seconds, requested, held, sites, omitted_sites, omitted_bytes,
                  failure, near_peak)
ZEMEM_JSON_OBJECT(Block, address, size, kind, device, live, pooled, allocated_at, freed_at)
ZEMEM_JSON_OBJECT(Call, thread, function, size, address)
ZEMEM_JSON_OBJECT(Place, label, stack)
ZEMEM_JSON_OBJECT(Finding, id, severity, seconds, count, device, message, details, places, advice)
ZEMEM_JSON_OBJECT(OmittedFindings, id, severity, places, count, bytes)
ZEMEM_JSON_OBJECT(LoggedFinding, finding, stacks, text, stderr_device, stderr_inode, pid, rank, arguments,
                  test)
// json_text.cpp and the reader handle two more members themselves: `stacks`, because the file stores each
// distinct frame once, and `later_failure`, because it is absent from most files.
ZEMEM_JSON_OBJECT(Report, format, version, process, settings, totals, devices, host, profiles, objects, pools,
                  blocks, omitted_blocks, recent_calls, findings, omitted_findings)

// One of the structs listed above.
template <typename Type>
concept Record = requires(Type& value) {
  for_each_member(value, nullptr);
};

inline void to_json(nlohmann::json& out, const Hex& hex) { out = fmt::format("{:#x}", hex.value); }
inline void to_json(nlohmann::json& out, const Variance& variance) { out = variance.square_bytes; }

template <Record Type>
void to_json(nlohmann::json& out, const Type& value) {
  for_each_member(value, [&out](const char* name, const auto& member) {
    (is_json_array<Type> ? out.emplace_back() : out[name]) = member;
  });
}

}  // namespace zemem::snapshot
