// The layer gives memory back in its own time, through the context that it came from, and holds no lock
// meanwhile. This lets zeContextDestroy wait for such calls, and a trim until their memory is really back.
#pragma once

#include <level_zero/ze_api.h>

#include <atomic>

#include "support/intrusive_list.hpp"
#include "support/lock.hpp"

namespace zemem {

class ContextUses {
 public:
  // Made under the lock of the container that the memory is taken out of, so that there is no moment at which
  // the memory is in neither.
  class Use {
   public:
    Use(ContextUses& uses, ze_context_handle_t context) : uses_(uses), context_(context) {
      const LockGuard guard(uses_.lock_);
      number_ = ++uses_.begun_;
      uses_.current_.push_front(*this);
    }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() {
      const LockGuard guard(uses_.lock_);
      uses_.current_.remove(*this);
      uses_.ended_.store(uses_.ended_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
      if (uses_.waiters_ != 0) uses_.ended_.notify_all();
    }

   private:
    friend ContextUses;

    ContextUses& uses_;
    ze_context_handle_t context_;
    std::uint64_t number_ = 0;
    ListLinks<Use> links_;
  };

  // Blocks until all uses that have begun by now have ended. With a context, it waits only for that one's.
  void wait(ze_context_handle_t context) {
    std::unique_lock guard(lock_);
    const auto is_awaited = [context, latest = begun_](const Use& use) {
      return use.number_ <= latest && (context == nullptr || use.context_ == context);
    };
    for (++waiters_; current_.find_if(is_awaited) != nullptr; guard.lock()) {
      const std::uint32_t ended = ended_;
      guard.unlock();
      ended_.wait(ended);
    }
    --waiters_;
  }

  // The parent's other threads do not exist here.
  void restart_in_child() { current_ = {}; }

 private:
  Lock lock_{LockRank::table};
  IntrusiveList<Use, &Use::links_> current_;
  std::uint64_t begun_ = 0;
  std::atomic<std::uint32_t> ended_{0};
  unsigned waiters_ = 0;
};

}  // namespace zemem
