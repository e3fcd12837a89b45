#include "diagnostics/stack_depot.hpp"

#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <link.h>
#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstdlib>

#include "support/best_effort.hpp"
#include "support/text.hpp"
#include "support/thread_sanitizer.hpp"

namespace zemem {
namespace {

constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;

struct LoadedCode {
  Address address = 0;
  const char* library = nullptr;
  Address offset = 0;
};

// One pass over the loaded libraries. dladdr would search their symbols too, which is slow in large ones.
void find_libraries(std::span<LoadedCode> code) {
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* data) {
        for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD) continue;
          const Range loaded{library->dlpi_addr + segment.p_vaddr, segment.p_memsz};
          for (LoadedCode& frame : *static_cast<std::span<LoadedCode>*>(data)) {
            if (loaded.contains(frame.address))
              frame = {frame.address, library->dlpi_name, frame.address - library->dlpi_addr};
          }
        }
        return 0;
      },
      &code);
}

bool is_plumbing(std::string_view library) {
  constexpr std::array<std::string_view, 7> prefixes{
      "libzemem_layer",         "libzemem_dispatch",   "libzemem_preload", "libze_loader",
      "libze_validation_layer", "libze_tracing_layer", "libasan"};
  return std::ranges::any_of(prefixes, [&](auto prefix) { return file_name(library).starts_with(prefix); });
}

// The program itself has an empty name, and a relative one would not survive a change of directory.
std::string lasting_path(const char* library) {
  if (library == nullptr) return {};
  std::array<char, PATH_MAX> resolved{};
  const bool found = *library != '/' && realpath(*library == '\0' ? "/proc/thread-self/exe" : library,
                                                 resolved.data()) != nullptr;
  return found ? resolved.data() : library;
}

// libunwind's cache of each thread ends after ThreadSanitizer's own state does, which crashes the thread.
std::span<void*> unwind_slowly(std::span<void*> buffer) {
  std::span<void*> rest = buffer;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        auto& free = *static_cast<std::span<void*>*>(data);
        if (free.empty() || _Unwind_GetIP(frame) == 0) return _URC_END_OF_STACK;
        free.front() = pointer_to(_Unwind_GetIP(frame));
        free = free.subspan(1);
        return _URC_NO_REASON;
      },
      &rest);
  return buffer.first(buffer.size() - rest.size());
}

}  // namespace

StackId StackDepot::capture() {
  const LockGuard unwinding(stripes_[(pthread_self() * golden_ratio) >> 60].lock);
  std::array<void*, deepest> buffer;
  const std::span<void*> returns =
      has_thread_sanitizer() ? unwind_slowly(buffer)
                             : std::span(buffer).first(std::max(0, unw_backtrace(buffer.data(), deepest)));
  std::uint64_t hash = 0;
  for (const void* address : returns) hash = std::rotl(hash, 23) + address_of(address) * golden_ratio;
  {
    const LockGuard guard(lock_);
    if (const auto known = by_hash_.find(hash); known != by_hash_.end()) return known->second;
    if (by_hash_.size() >= most_stacks) return StackId::none;
  }
  StackId stack = StackId::none;
  best_effort([&] { stack = intern(hash, returns); });
  return stack;
}

StackId StackDepot::intern(std::uint64_t hash, std::span<void* const> returns) {
  std::vector<LoadedCode> code;
  code.reserve(returns.size());
  // One byte back from a return address is inside the call, and so on the right line.
  for (const void* address : returns)
    code.push_back({address_of(address) - 1, nullptr, address_of(address) - 1});
  find_libraries(code);

  const LockGuard guard(lock_);
  Locations locations;
  for (const LoadedCode& frame : code) {
    if (frame.library != nullptr && is_plumbing(frame.library)) continue;
    locations.push_back({&*libraries_.insert(lasting_path(frame.library)).first, frame.offset});
  }
  if (locations.empty()) return by_hash_[hash] = StackId::none;
  // Paths through the layer differ where the program's frames do not, so there are two indexes.
  if (stacks_.size() == stacks_.capacity()) stacks_.reserve(2 * stacks_.size() + 1);
  const auto [stored, is_new] =
      by_locations_.emplace(std::move(locations), static_cast<StackId>(stacks_.size() + 1));
  if (is_new) stacks_.push_back(&stored->first);
  return by_hash_[hash] = stored->second;
}

std::span<const CodeLocation> StackDepot::locations(StackId stack) {
  if (stack == StackId::none) return {};
  const LockGuard guard(lock_);
  return *stacks_.at(static_cast<std::size_t>(stack) - 1);
}

}  // namespace zemem
