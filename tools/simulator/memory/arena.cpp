#include "simulator/memory/arena.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

namespace zemem::sim {

void* map_lazily(void* where, Bytes size, int flags) {
  void* start =
      mmap(where, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, size, MADV_DONTDUMP);
  madvise(start, size, MADV_NOHUGEPAGE);
  return start;
}

Arena::Arena() {
  // Aligned alike in every copy of this library, so that the same calls give the same offsets.
  constexpr Bytes margin = 64 * MiB;
  // valgrind and `ulimit -v` allow less. The program and the layer must still have room after that.
  constexpr Bytes left_over = 128 * MiB;
  for (Bytes size = 128 * GiB; size > margin; size /= 2) {
    if (void* start = map_lazily(nullptr, size + margin + left_over, 0)) {
      munmap(pointer_to(address_of(start) + size + margin), left_over);
      whole_ = {round_up(address_of(start), margin), size};
      // The first pages stay empty, for a stray write before the first allocation.
      add_run({whole_.base + 2 * MiB, size - 2 * MiB});
      return;
    }
  }
}

std::optional<Range> Arena::take(Bytes size, Bytes alignment) {
  for (auto run = by_size_.lower_bound({size, 0}); run != by_size_.end(); ++run) {
    const Range free{run->second, run->first};
    const Range pages{round_up(free.base, alignment), size};
    if (free.covers(pages)) return cut(free, pages);
  }
  return std::nullopt;
}

std::optional<Range> Arena::take_last(Bytes size) {
  if (by_address_.empty() || by_address_.rbegin()->second < size) return std::nullopt;
  const auto [base, length] = *by_address_.rbegin();
  return cut({base, length}, {base, size});
}

bool Arena::is_free(Address address) const {
  const auto next = by_address_.upper_bound(address);
  return next != by_address_.begin() && address - std::prev(next)->first < std::prev(next)->second;
}

void Arena::give_back(Range pages) {
  madvise(pointer_to(pages.base), pages.size, MADV_DONTNEED);
  mark_free(pages);
}

void Arena::mark_free(Range pages) {
  if (const auto after = by_address_.find(pages.end()); after != by_address_.end()) {
    pages.size += after->second;
    remove_run({after->first, after->second});
  }
  if (const auto after = by_address_.lower_bound(pages.base); after != by_address_.begin()) {
    const Range before{std::prev(after)->first, std::prev(after)->second};
    if (before.end() == pages.base) {
      pages = {before.base, before.size + pages.size};
      remove_run(before);
    }
  }
  add_run(pages);
}

int Arena::create_file(Bytes size) {
  const int file = memfd_create("zemem simulator", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, static_cast<off_t>(size)) == 0) return file;
  close(file);
  return -1;
}

bool Arena::map_file(Range pages, int file, Bytes offset) {
  return mmap(pointer_to(pages.base), pages.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
              static_cast<off_t>(offset)) != MAP_FAILED;
}

// A small file of that byte is mapped again and again, and a page becomes the process's own when it is
// written.
bool Arena::fill_lazily(Range pages, std::byte value) {
  constexpr Bytes most_mappings = 64, smallest_file = 8 * MiB;
  const Bytes size = std::max(round_up(pages.size / most_mappings, page_size), smallest_file);
  const int file = create_file(size);
  const std::vector<std::byte> bytes(page_size, value);
  bool is_done = file >= 0;
  for (Bytes offset = 0; is_done && offset < size; offset += page_size)
    is_done = write(file, bytes.data(), page_size) == static_cast<ssize_t>(page_size);
  for (Bytes offset = 0; is_done && offset < pages.size; offset += size) {
    is_done = mmap(pointer_to(pages.base + offset), std::min(size, pages.size - offset),
                   PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED, file, 0) != MAP_FAILED;
  }
  if (file >= 0) close(file);
  if (is_done) madvise(pointer_to(pages.base), pages.size, MADV_DONTDUMP);
  if (!is_done) unmap_file(pages);
  return is_done;
}

void Arena::unmap_file(Range pages) { map_lazily(pointer_to(pages.base), pages.size, MAP_FIXED); }

Range Arena::cut(Range run, Range pages) {
  remove_run(run);
  add_run({run.base, pages.base - run.base});
  add_run({pages.end(), run.end() - pages.end()});
  return pages;
}

void Arena::add_run(Range run) {
  if (run.size == 0) return;
  by_address_.emplace(run.base, run.size);
  by_size_.emplace(run.size, run.base);
}

void Arena::remove_run(Range run) {
  by_address_.erase(run.base);
  by_size_.erase({run.size, run.base});
}

}  // namespace zemem::sim
