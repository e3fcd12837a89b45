#include "support/persistent_memory.hpp"

#include <sys/mman.h>

#include <utility>

#include "support/lock.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): this is the sanitizer's name.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_register_root_region(const void* base,
                                                                                      std::size_t size);

namespace zemem {
namespace {

constexpr Bytes huge_page = 2 * MiB;
// From here on, a partly used huge page is a small share of the whole.
constexpr Bytes huge_from = 8 * MiB;

Lock persistent_lock{LockRank::persistent_memory};
Range unused_memory;
Bytes mapped_so_far = 0;

// One more huge page than is needed, to align in. What is never touched costs nothing.
Range map_more() {
  constexpr Bytes size = 4 * huge_page;
  void* mapped = mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const Range aligned{round_up(address_of(mapped), huge_page), size};
  madvise(pointer_to(aligned.base), size, mapped_so_far >= huge_from ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  // Records point to ordinary heap memory, which a program's LeakSanitizer would otherwise call leaked.
  if (__lsan_register_root_region != nullptr) __lsan_register_root_region(pointer_to(aligned.base), size);
  mapped_so_far += size;
  return aligned;
}

}  // namespace

void* allocate_persistent(Bytes size) {
  size = round_up(size, 64);
  const LockGuard guard(persistent_lock);
  if (unused_memory.size < size) unused_memory = map_more();
  return pointer_to(
      std::exchange(unused_memory, {unused_memory.base + size, unused_memory.size - size}).base);
}

}  // namespace zemem
