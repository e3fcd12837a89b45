#include "simulator/kernels/kernel_services.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <mutex>

#include "simulator/config.hpp"
#include "simulator/kernels/group_scheduler.hpp"
#include "support/text.hpp"

namespace zemem::sim {
namespace {

Range own_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* start = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &start, &size);
  pthread_attr_destroy(&attributes);
  return {address_of(start), size};
}

// Intel's driver also ends the process.
void fail_assertion(const LaunchData* /*launch*/, const char* expression, const char* file,
                    std::uint64_t line, const char* function, std::uint64_t x, std::uint64_t y,
                    std::uint64_t z) noexcept {
  static std::mutex first_failure;
  first_failure.lock();
  const auto text = [](const char* given) { return printable(given != nullptr ? given : ""); };
  say(fmt::format("{}:{}: {}: global id: [{},{},{}] Assertion `{}` failed.", text(file), line, text(function),
                  x, y, z, text(expression)));
  std::abort();
}

}  // namespace

KernelServices::KernelServices(const Launch& launch) {
  for (const Argument& argument : launch.arguments) local_sizes_.push_back(argument.local_size);
  data.group_size = {launch.group_size[0], launch.group_size[1], launch.group_size[2]};
  data.local_sizes = local_sizes_.data();
  data.fail_assertion = fail_assertion;
  data.is_threads_own = [](const LaunchData* /*launch*/, Address address) noexcept -> std::uint64_t {
    return is_threads_own(address) ? 1 : 0;
  };
}

bool is_threads_own(Address address) {
  thread_local const Range stack = own_stack();
  return stack.contains(address) || is_in_own_frames(address);
}

}  // namespace zemem::sim
