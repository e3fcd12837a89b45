#include "simulator/kernels/footprint_maps.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>

#include "simulator/faults/watch.hpp"
#include "simulator/state.hpp"

namespace zemem::sim {
namespace {

constexpr std::size_t most_blocks = 64, most_ranges_of_map = 4096;
constexpr Bytes largest_marked_block = 4 * GiB;
// A larger map is mapped, so that only the pages with marks take memory and are read.
constexpr Bytes largest_small_map = 32 * KiB;
// Unless a launch has an unordered neighbour, about this many of its work items mark their bytes.
constexpr double sampled_items = 2048;

std::span<std::uint8_t> new_map(Bytes size) {
  void* start = size <= largest_small_map ? std::calloc(size, 1)
                                          : mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == nullptr || start == MAP_FAILED) return {};
  if (size > largest_small_map) madvise(start, size, MADV_NOHUGEPAGE);
  return {static_cast<std::uint8_t*>(start), size};
}

// Calls visit(offset, size, mark) for the first runs of equal marks.
template <typename Visit>
void for_each_marked_run(std::span<std::uint8_t> map, Visit visit) {
  std::vector<unsigned char> is_resident(round_up(map.size(), page_size) / page_size, 1);
  if (map.size() > largest_small_map) mincore(map.data(), map.size(), is_resident.data());
  // The end of the bytes from `at` on that all have this value.
  const auto end_of = [&](Bytes at, std::uint8_t mark) {
    for (std::uint64_t word = 0; at < map.size();) {
      if (mark == 0 && (is_resident[at / page_size] & 1) == 0) {
        at = round_up(at + 1, page_size);
        continue;
      }
      const bool has_word = map.size() - at >= sizeof word;
      if (has_word) std::memcpy(&word, &map[at], sizeof word);
      const Bytes step = has_word && word == mark * (UINT64_MAX / UINT8_MAX) ? sizeof word
                         : map[at] == mark                                   ? 1
                                                                             : 0;
      if (step == 0) break;
      at += step;
    }
    return at;
  };
  Bytes at = end_of(0, 0);
  for (std::size_t count = 0; at < map.size() && count < most_ranges_of_map; ++count) {
    const Bytes end = end_of(at, map[at]);
    visit(at, end - at, map[at]);
    at = end_of(end, 0);
  }
}

// The layer keeps a footprint for longer than the kernel lives.
std::span<const guards::KernelFrame> lasting_frames(const ir::Line& line) {
  using Frames = std::vector<std::tuple<std::string, std::string, std::uint32_t>>;
  static std::mutex lock;
  static auto& known = *new std::map<Frames, std::vector<guards::KernelFrame>>;
  Frames frames;
  for (const ir::SourceLine* one = line.get(); one != nullptr; one = one->caller.get())
    frames.emplace_back(one->function ? *one->function : "", one->file ? *one->file : "", one->number);
  const std::lock_guard hold(lock);
  const auto [entry, is_new] = known.try_emplace(std::move(frames));
  for (std::size_t index = 0; is_new && index < entry->first.size(); ++index) {
    const auto& [function, file, number] = entry->first[index];
    entry->second.push_back({function, file, number});
  }
  return entry->second;
}

}  // namespace

FootprintMaps::~FootprintMaps() {
  for (const Maps& maps : maps_) {
    for (const std::span<std::uint8_t> map : maps.marks) {
      if (map.size() <= largest_small_map) std::free(map.data());
      if (map.size() > largest_small_map) munmap(map.data(), map.size());
    }
  }
}

void FootprintMaps::add(MemoryObject& object) {
  const Bytes size = object.extent.size;
  if (object.memory != guards::Memory::block || size == 0 || size > largest_marked_block ||
      maps_.size() == most_blocks)
    return;
  Maps& maps = maps_.emplace_back(Maps{object.extent, {new_map(size), new_map(size)}});
  object.maps = {address_of(maps.marks[0].data()), address_of(maps.marks[1].data()),
                 address_of(&maps.has_signal)};
}

void FootprintMaps::report(const Launch& launch, std::span<const ir::Line> lines) const {
  std::vector<guards::TouchedRange> ranges;
  std::vector<guards::SignalBlock> signals;
  std::map<std::uint8_t, std::span<const guards::KernelFrame>> frames;
  for (const Maps& maps : maps_) {
    for (const guards::Access access : {guards::Access::read, guards::Access::write}) {
      for_each_marked_run(maps.marks[access == guards::Access::read ? 0 : 1],
                          [&](Bytes offset, Bytes size, std::uint8_t mark) {
                            if (!frames.contains(mark) && mark <= lines.size())
                              frames[mark] = lasting_frames(lines[mark - 1]);
                            ranges.push_back({{maps.block.base + offset, size}, access, frames[mark]});
                          });
    }
    if (maps.has_signal == 0) continue;
    const std::lock_guard hold(state().lock);
    const Allocation* allocation = state().heap.holding(maps.block.base);
    signals.push_back({maps.block.base, allocation == nullptr || allocation->type != ZE_MEMORY_TYPE_DEVICE});
  }
  observer()->on_footprint({launch.tag, launch.code->signature.name, ranges, signals});
}

std::uint64_t unmarked_groups_of(const Launch& launch) {
  const auto is_host_visible = [](Address word) {
    const std::lock_guard hold(state().lock);
    const Allocation* allocation = state().heap.holding(word);
    return allocation != nullptr && allocation->type != ZE_MEMORY_TYPE_DEVICE;
  };
  const bool names_host_block = std::ranges::any_of(launch.argument_words(), is_host_visible);
  if (observer()->wants_whole_footprint({launch.tag, names_host_block, launch.code->may_signal})) return 0;
  return std::bit_ceil(static_cast<std::uint64_t>(std::min(launch.items() / sampled_items, 1e18))) - 1;
}

}  // namespace zemem::sim
