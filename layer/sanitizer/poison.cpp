#include "sanitizer/poison.hpp"

#include <array>

namespace zemem {
namespace {

// After the block, and before it.
std::array<Range, 2> red_zones(const Block& block) {
  // A guarded block's reach up to its guards.
  const Bytes widest = block.is_guarded ? page_size : widest_red_zone;
  const Bytes before = std::min(block.range.base - block.extent.base, widest);
  const Bytes after = std::min(block.extent.end() - block.range.end(), widest);
  return {Range{block.range.end(), after}, Range{block.range.base - before, before}};
}

std::string side_of(const Block& block, std::int64_t offset) {
  if (offset < 0) return counted(-offset, "byte") + " before the start";
  const Bytes gap = offset - block.range.size;
  return (gap == 0 ? "right" : counted(gap, "byte")) + " after the end";
}

}  // namespace

bool Poison::paint_red_zones(const Block& block, WorkMark& stalled) {
  return block.extent.size != block.range.size &&
         access_.fill(block, red_zones(block), red_zone_byte, stalled) == Transfer::done;
}

bool Poison::check_red_zones(const Block& block, std::string_view occasion, StackId at, WorkMark& stalled) {
  bool are_intact = true;
  for (const Range& zone : red_zones(block)) {
    const auto changed = access_.first_change(block, zone, red_zone_byte, stalled);
    if (!changed) continue;
    are_intact = false;
    const auto offset = static_cast<std::int64_t>(*changed - block.range.base);
    diagnostics_.findings.add(
        {.id = FindingId::overrun, .at = at, .allocated_at = block.allocated_at, .variant = offset < 0}, [&] {
          return Explanation{
              fmt::format("something wrote at offset {} of a {}: {}", offset, describe(block),
                          side_of(block, offset)),
              {fmt::format("Found {}. The write itself came earlier, from {}.", occasion,
                           block.owner.kind == Kind::device ? "a kernel" : "the host or a kernel")},
              "Check the bounds of the loops and kernels that write this block.",
              block.owner.device_index()};
        });
  }
  return are_intact;
}

bool Poison::paint_freed(const Block& block, WorkMark& stalled) {
  return access_.fill(block, {&block.range, 1}, freed_byte, stalled) == Transfer::done;
}

void Poison::check_freed(const Block& block, WorkMark& stalled) {
  const auto changed = access_.first_change(block, block.range, freed_byte, stalled);
  if (!changed) return;
  diagnostics_.findings.add(
      {.id = FindingId::write_after_free, .freed_at = block.freed_at, .allocated_at = block.allocated_at},
      [&] {
        return Explanation{fmt::format("something wrote at offset {} of a {} after its free",
                                       *changed - block.range.base, describe(block)),
                           {},
                           "Free the block after its last use, and wait for the work that writes it first.",
                           block.owner.device_index()};
      });
}

}  // namespace zemem
