#include "support/roomy_stack.hpp"

#include <pthread.h>
#include <ucontext.h>

#include <array>
#include <csignal>
#include <exception>
#include <memory>

#include "support/units.hpp"

namespace zemem {
namespace {

constexpr Bytes roomy_stack_size = 1 * MiB;

struct Errand {
  const std::function<void()>& work;
  std::exception_ptr error;
};

thread_local Errand* current_errand __attribute__((tls_model("initial-exec"))) = nullptr;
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
  return own_stack.contains(here) && here - own_stack.base >= roomy_stack_size;
}

void run_errand() {
  Errand& errand = *current_errand;
  try {
    errand.work();
  } catch (...) {
    errand.error = std::current_exception();
  }
}

}  // namespace

void on_roomy_stack(const std::function<void()>& work) {
  // Only where it must: AddressSanitizer warns of any switch of stacks.
  if (has_room_on_own_stack()) return work();

  struct Excursion {
    std::array<std::byte, roomy_stack_size> stack;
    ucontext_t there;
    ucontext_t back;
  };
  const auto excursion = std::make_unique_for_overwrite<Excursion>();
  getcontext(&excursion->there);
  excursion->there.uc_stack = {.ss_sp = excursion->stack.data(), .ss_size = excursion->stack.size()};
  excursion->there.uc_link = &excursion->back;
  // The program's handlers, such as a garbage collector's, must not find themselves on a strange stack.
  sigfillset(&excursion->there.uc_sigmask);
  makecontext(&excursion->there, run_errand, 0);

  Errand errand{work};
  current_errand = &errand;
  swapcontext(&excursion->back, &excursion->there);
  current_errand = nullptr;
  if (errand.error) std::rethrow_exception(errand.error);
}

}  // namespace zemem
