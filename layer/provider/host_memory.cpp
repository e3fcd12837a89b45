#include "provider/host_memory.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "support/address_reserve.hpp"
#include "support/own_descriptors.hpp"

namespace zemem {
namespace {

// The number after `label` on the first line that starts with it.
std::optional<Bytes> number_in(const char* path, std::string_view label, Bytes unit) {
  const auto close = [](std::FILE* open) { std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path, "re"), close);
  for (std::array<char, 256> line{}; file && std::fgets(line.data(), line.size(), file.get()) != nullptr;) {
    if (!std::string_view(line.data()).starts_with(label)) continue;
    char* end = nullptr;
    const Bytes number = std::strtoull(line.data() + label.size(), &end, 10);
    if (end != line.data() + label.size()) return number * unit;
  }
  return std::nullopt;
}

void add_limit(HostMemory& memory, std::string_view name, std::optional<Bytes> limit,
               std::optional<Bytes> used) {
  if (!limit || !used) return;
  const Bytes left = *limit - std::min(*limit, *used);
  memory.available = std::min(left, memory.available.value_or(left));
  memory.description += fmt::format("; {} left of {}, {}", brief_size(left), name, brief_size(*limit));
}

HostMemory read_files() {
  HostMemory memory{number_in("/proc/meminfo", "MemAvailable:", KiB), "unknown"};
  if (const auto total = number_in("/proc/meminfo", "MemTotal:", KiB); total && memory.available) {
    memory.description = fmt::format("{} of {} available", brief_size(*memory.available), brief_size(*total));
  }
  // Not memory.current, which counts file caches that would give way.
  add_limit(memory, "the container's limit", number_in("/sys/fs/cgroup/memory.max", "", 1),
            number_in("/sys/fs/cgroup/memory.stat", "anon ", 1));
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY) {
    if (const auto mapped = number_in("/proc/self/status", "VmSize:", KiB)) {
      const Bytes used = std::min<Bytes>(*mapped + ReserveLoan::outstanding(), space.rlim_cur);
      add_limit(memory, "ulimit -v", space.rlim_cur, used);
      memory.address_space_limit = space.rlim_cur;
      memory.address_space_left = space.rlim_cur - used;
    }
  }
  return memory;
}

}  // namespace

HostMemory read_host_memory() {
  HostMemory memory;
  run_with_own_descriptors([&] { memory = read_files(); });
  return memory;
}

}  // namespace zemem
