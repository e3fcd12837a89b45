#include "sanitizer/byte_uses.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

namespace zemem {

std::optional<std::pair<ByteUse, ByteUse>> find_conflict(std::span<const ByteUse> one,
                                                         std::span<const ByteUse> other) {
  // For each side, the read and the write that reach furthest of those that have started.
  std::array<std::array<const ByteUse*, 2>, 2> furthest{};
  const std::array sides{&one, &other};
  while (!one.empty() || !other.empty()) {
    const std::size_t side =
        other.empty() || (!one.empty() && one.front().range.base <= other.front().range.base) ? 0 : 1;
    const ByteUse& use = sides[side]->front();
    *sides[side] = sides[side]->subspan(1);
    for (const ByteUse* open : {furthest[1 - side][1], furthest[1 - side][0]}) {
      const bool conflicts = open != nullptr && open->range.overlaps(use.range) &&
                             (open->access == guards::Access::write || use.access == guards::Access::write);
      if (conflicts) return side == 0 ? std::pair(use, *open) : std::pair(*open, use);
    }
    const ByteUse*& own = furthest[side][use.access == guards::Access::write ? 1 : 0];
    if (own == nullptr || use.range.end() > own->range.end()) own = &use;
  }
  return std::nullopt;
}

// The kernel does the reading, so memory that is gone gives a short result and no fault.
std::uint64_t checksum_of(Range host_memory) {
  constexpr Bytes end_size = 4 * KiB;
  const Bytes first = std::min(host_memory.size, end_size),
              last = std::min(host_memory.size - first, end_size);
  std::string bytes(first + last, '\0');
  const iovec to{bytes.data(), bytes.size()};
  const std::array<iovec, 2> from{
      {{pointer_to(host_memory.base), first}, {pointer_to(host_memory.end() - last), last}}};
  const int programs_errno = errno;
  const ssize_t copied = process_vm_readv(gettid(), &to, 1, from.data(), from.size(), 0);
  errno = programs_errno;
  return std::hash<std::string>()(bytes) + static_cast<std::uint64_t>(copied);
}

}  // namespace zemem
