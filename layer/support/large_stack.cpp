#include "support/large_stack.hpp"

#include <pthread.h>
#include <ucontext.h>

#include <array>
#include <csignal>
#include <exception>
#include <memory>

#include "support/units.hpp"

namespace zemem {
namespace {

constexpr Bytes large_stack_size = 1 * MiB;

struct Task {
  const std::function<void()>& work;
  std::exception_ptr error;
};

thread_local Task* current_task __attribute__((tls_model("initial-exec"))) = nullptr;
// Kept, because for the main thread the C library reads all of /proc/self/maps to find it.
thread_local Range own_stack __attribute__((tls_model("initial-exec")));

// False on a fiber's stack, whose size is not known.
bool has_room_on_own_stack() {
  pthread_attr_t attributes;
  if (own_stack.size == 0 && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void* lowest = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    own_stack = {address_of(lowest), size};
  }
  const Address here = address_of(__builtin_frame_address(0));
  return own_stack.contains(here) && here - own_stack.base >= large_stack_size;
}

void run_task() {
  Task& task = *current_task;
  try {
    task.work();
  } catch (...) {
    task.error = std::current_exception();
  }
}

}  // namespace

void run_on_large_stack(const std::function<void()>& work) {
  // Only where it must: AddressSanitizer warns of any switch of stacks.
  if (has_room_on_own_stack()) return work();

  struct Detour {
    std::array<std::byte, large_stack_size> stack;
    ucontext_t there;
    ucontext_t back;
  };
  const auto detour = std::make_unique_for_overwrite<Detour>();
  getcontext(&detour->there);
  detour->there.uc_stack = {.ss_sp = detour->stack.data(), .ss_size = detour->stack.size()};
  detour->there.uc_link = &detour->back;
  // The program's handlers, such as a garbage collector's, must not find themselves on a strange stack.
  sigfillset(&detour->there.uc_sigmask);
  makecontext(&detour->there, run_task, 0);

  Task task{work};
  current_task = &task;
  swapcontext(&detour->back, &detour->there);
  current_task = nullptr;
  if (task.error) std::rethrow_exception(task.error);
}

}  // namespace zemem
