#include "simulator/kernels/local_races.hpp"

#include <algorithm>
#include <utility>

namespace zemem::sim {

void LocalRaces::start(Bytes size, std::span<const AccessSite> sites, std::uint32_t sub_group_size) {
  bytes_.assign(size, {});
  sites_ = sites;
  sub_group_size_ = sub_group_size;
  phase_ = 1;
  barriers_ = 0;
}

bool LocalRaces::is_unordered(const Access& earlier, const Access& later) const {
  return earlier.phase == later.phase && earlier.work_item != later.work_item &&
         (earlier.sub_group_steps == later.sub_group_steps || !share_sub_group(earlier, later));
}

// It prefers two that are in different sub-groups, as no sub-group barrier can order both.
void LocalRaces::keep(Pair& kept, const Access& access) const {
  if (kept[0].phase != access.phase || kept[0].work_item == access.work_item) {
    kept[0] = access;
  } else if (kept[1].phase != access.phase || share_sub_group(kept[0], kept[1])) {
    kept[1] = access;
  }
}

std::optional<LocalRaces::Race> LocalRaces::add(std::size_t site, Bytes offset,
                                                std::span<const std::byte> bytes, std::uint64_t position) {
  if (std::exchange(barriers_, position / position::group_step) != position / position::group_step) ++phase_;
  const Access now{phase_,
                   static_cast<std::uint32_t>(position % position::group_step / position::sub_group_step),
                   static_cast<std::uint16_t>(position), static_cast<std::uint16_t>(site)};
  const std::span<Byte> records = std::span(bytes_).subspan(offset, bytes.size());
  const bool is_atomic = sites_[site - 1].is_atomic,
             writes = sites_[site - 1].access == guards::Access::write;
  // A write of what is there already harms no one, whatever the order.
  const bool changes = writes && !std::ranges::equal(records, bytes, {}, &Byte::value);
  std::optional<Race> race;
  for (std::size_t index = 0; index < records.size(); ++index) {
    Byte& byte = records[index];
    const auto check = [&](const Access& earlier) {
      if (!race && is_unordered(earlier, now)) race = {earlier, now, offset + index};
    };
    if (writes && !changes && !is_atomic) {
      byte.is_agreed |= is_unordered(byte.write, now);
      continue;
    }
    if (changes || !byte.is_agreed) check(byte.write);
    for (const Access& read : byte.reads) {
      if (changes && read.phase != 0 && !(is_atomic && sites_[read.site - 1].is_atomic)) check(read);
    }
    if (!is_atomic) std::ranges::for_each(byte.atomics, check);
    if (!writes) keep(byte.reads, now);
    if (!changes) continue;
    byte.value = bytes[index];
    if (is_atomic) {
      keep(byte.atomics, now);
    } else {
      byte.write = now;
      byte.is_agreed = false;
    }
  }
  return race;
}

}  // namespace zemem::sim
