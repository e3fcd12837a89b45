#include "support/own_descriptors.hpp"

#include <linux/close_range.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <exception>

#include "support/address_reserve.hpp"
#include "support/background_thread.hpp"
#include "support/large_stack.hpp"
#include "support/no_cancellation.hpp"
#include "support/thread_sanitizer.hpp"

namespace zemem {
namespace {

struct Errand {
  const std::function<void()>& work;
  std::exception_ptr error;
};

void* run_errand(void* argument) {
  // Containers often forbid unshare, and kernels before 5.9 have no close_range.
  if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) != 0) unshare(CLONE_FILES);
  Errand& errand = *static_cast<Errand*>(argument);
  try {
    errand.work();
  } catch (...) {
    errand.error = std::current_exception();
  }
  return nullptr;
}

// ThreadSanitizer identifies descriptors by number alone, and would report races between the two tables. The
// reasons for the other three conditions are at their declarations.
bool may_start_thread() {
  return !has_thread_sanitizer() && !is_loader_gone() && !has_main_thread_ended() &&
         !is_address_space_short();
}

}  // namespace

void run_with_own_descriptors(const std::function<void()>& work) {
  const NoCancellation no_cancellation;
  Errand errand{work};
  const auto thread = may_start_thread() ? start_thread_without_signals(run_errand, &errand) : std::nullopt;
  if (!thread) return run_on_large_stack(work);
  pthread_join(*thread, nullptr);
  if (errand.error) std::rethrow_exception(errand.error);
}

}  // namespace zemem
