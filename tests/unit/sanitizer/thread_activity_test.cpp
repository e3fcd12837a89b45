#include "sanitizer/thread_activity.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>

namespace zemem {
namespace {

TEST(ThreadActivity, SeesNoBusyThreadIfNoDescriptorIsFree) {
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{0, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  bool is_busy = true;
  EXPECT_NO_THROW(is_busy = is_another_thread_busy());
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_FALSE(is_busy);
}

}  // namespace
}  // namespace zemem
