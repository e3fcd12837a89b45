// The kinds of finding. Their names are part of the interface.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace zemem {

enum class Severity : std::uint8_t { note, warning, failure, error };

enum class FindingId : std::uint8_t {
  over_max_alloc,
  out_of_memory,
  alloc_failed,
  over_budget,
  injected,
  pooled_export,
  bad_size,
  bad_alignment,
  double_free,
  interior_free,
  foreign_free,
  overlap,
  out_of_bounds,
  use_after_free,
  copy_overlap,
  overrun,
  write_after_free,
  leak,
  context_mismatch,
  overcommit,
  small_offsets,
  stale_argument,
  peer_residency,
  freed_while_exported,
  nothing_checked,
  freed_in_flight,
  object_leak,
  device_lost,
  no_peer_access,
  wild_access,
  misaligned,
  missing_wait,
  data_race,
  barrier_divergence,
  uninitialized_read,
};

struct FindingKind {
  std::string_view name;
  Severity severity;
};

// In the order of FindingId.
inline constexpr std::array<FindingKind, 35> finding_kinds{{
    {"over-max-alloc", Severity::failure},   {"out-of-memory", Severity::failure},
    {"alloc-failed", Severity::failure},     {"over-budget", Severity::failure},
    {"injected", Severity::failure},         {"pooled-export", Severity::failure},
    {"bad-size", Severity::error},           {"bad-alignment", Severity::error},
    {"double-free", Severity::error},        {"interior-free", Severity::error},
    {"foreign-free", Severity::error},       {"overlap", Severity::error},
    {"out-of-bounds", Severity::error},      {"use-after-free", Severity::error},
    {"copy-overlap", Severity::error},       {"overrun", Severity::error},
    {"write-after-free", Severity::error},   {"leak", Severity::warning},
    {"context-mismatch", Severity::warning}, {"overcommit", Severity::warning},
    {"small-offsets", Severity::warning},    {"stale-argument", Severity::warning},
    {"peer-residency", Severity::note},      {"freed-while-exported", Severity::note},
    {"nothing-checked", Severity::warning},  {"freed-in-flight", Severity::error},
    {"object-leak", Severity::warning},      {"device-lost", Severity::failure},
    {"no-peer-access", Severity::failure},   {"wild-access", Severity::error},
    {"misaligned", Severity::error},         {"missing-wait", Severity::error},
    {"data-race", Severity::error},          {"barrier-divergence", Severity::error},
    {"uninitialized-read", Severity::error},
}};

constexpr const FindingKind& kind_of(FindingId id) { return finding_kinds.at(static_cast<std::size_t>(id)); }

constexpr std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 4> names{"note", "warning", "failure", "error"};
  return names.at(static_cast<std::size_t>(severity));
}

}  // namespace zemem
