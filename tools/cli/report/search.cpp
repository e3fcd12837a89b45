#include "cli/report/search.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "support/text.hpp"

namespace zemem::cli::reports {
namespace {

constexpr std::size_t most_matches = 4;

// A GPU address has 48 or 57 significant bits. In a pointer the bits above them may be set, while a driver's
// fault message often leaves them out. So an address without them is given the block's.
Address with_top_bits_of(Address base, Address typed) {
  for (const int width : {48, 57}) {
    if (typed >> width == 0) return typed | (base >> width << width);
  }
  return typed;
}

Bytes distance_between(Range range, Address address) {
  if (address < range.base) return range.base - address;
  return range.contains(address) ? 0 : std::max(address - range.base - range.size + 1, Bytes{1});
}

void consider(Surroundings& found, const Match& match) {
  if (match.distance() == 0) {
    const auto position = match.live ? std::ranges::find(found.at, false, &Match::live) : found.at.end();
    found.at.insert(position, match);
    if (found.at.size() > most_matches) found.at.pop_back();
    return;
  }
  const bool above = match.range.base > match.sought;
  std::optional<Match>& nearest = above ? found.above : found.below;
  if (!nearest || std::pair(match.distance(), !match.live) < std::pair(nearest->distance(), !nearest->live))
    nearest = match;
  if (above && match.sought % fault_page_size == 0 && match.distance() < fault_page_size) {
    ++found.all_in_page;
    found.in_page.insert(std::ranges::upper_bound(found.in_page, match.distance(), {}, &Match::distance),
                         match);
    if (found.in_page.size() > most_matches) found.in_page.pop_back();
  }
}

// For each block in Report::blocks: whether it is live, and its address.
using Listed = std::set<std::pair<bool, Address>>;

void consider_slots(Surroundings& found, Match slot, const snapshot::Run& run, const Listed& listed) {
  const Bytes slab_size = slot.slab->size;
  if (run.slot_size == 0 || run.offset > slab_size) return;
  const std::size_t slots = std::min<Bytes>(run.slots.size(), (slab_size - run.offset) / run.slot_size);
  for (std::size_t index = 0; index < slots; ++index) {
    if (run.slots[index] != 'L' && run.slots[index] != 'F') continue;
    slot.live = run.slots[index] == 'L';
    slot.range = {slot.slab->address.value + run.offset + index * run.slot_size, run.slot_size};
    // Skip a slot whose block is in Report::blocks, as that entry has the exact size and the stacks. The
    // block may begin anywhere in the slot, because full mode puts a red zone before it.
    const auto next = listed.lower_bound({slot.live, slot.range.base});
    if (next == listed.end() || next->first != slot.live || !slot.range.contains(next->second))
      consider(found, slot);
  }
}

}  // namespace

Address parse_address(std::string_view text) {
  std::string digits = lowercase(trimmed(text));
  // As copied from a kernel log: 0x00007fff_ffff0000, perhaps with the comma that followed it.
  std::erase(digits, '_');
  if (digits.ends_with(',')) digits.pop_back();
  if (digits.starts_with("0x")) digits.erase(0, 2);
  Address address = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, address, 16);
  if (parsed.ec == std::errc::result_out_of_range) throw BadValue("it does not fit in 64 bits");
  if (parsed.ec != std::errc{} || parsed.ptr != end) throw BadValue("it is not hexadecimal");
  return address;
}

Bytes Match::distance() const { return distance_between(range, sought); }

Surroundings search(const snapshot::Report& report, Address typed) {
  Surroundings found;
  Listed listed;
  for (const snapshot::Block& block : report.blocks) {
    const Address base = block.address.value;
    listed.emplace(block.live, base);
    consider(found, {.range = {base, block.size},
                     .live = block.live,
                     .sought = with_top_bits_of(base, typed),
                     .block = &block});
  }
  for (const snapshot::Pool& pool : report.pools) {
    for (const snapshot::Slab& slab : pool.slabs) {
      const Address sought = with_top_bits_of(slab.address.value, typed);
      const Bytes distance = distance_between({slab.address.value, slab.size}, sought);
      if (distance == 0) found.slab = &slab;
      if (distance > neighbourhood || !slab.runs) continue;
      for (const snapshot::Run& run : *slab.runs)
        consider_slots(found, {.sought = sought, .pool = &pool, .slab = &slab}, run, listed);
    }
  }
  for (const snapshot::Call& call : report.recent_calls) {
    const Range range{call.address.value, std::max(call.size, Bytes{1})};
    if (range.base != 0 && range.contains(with_top_bits_of(range.base, typed))) found.calls.push_back(&call);
  }
  return found;
}

}  // namespace zemem::cli::reports
