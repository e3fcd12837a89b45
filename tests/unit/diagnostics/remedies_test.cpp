#include "diagnostics/remedies.hpp"

#include <gtest/gtest.h>

namespace zemem {
namespace {

TEST(Remedies, ForAMissingWaitAreInTheWordsOfTheUsersRuntime) {
  const auto advice_under = [](const char* function, const char* library) {
    const snapshot::Stack stack{{.function = function, .library = library}, {"main", "app.cpp", 7}};
    return remedy_for(Mistake::unordered_commands, stack).value_or("");
  };
  EXPECT_NE(advice_under("__tgt_target_kernel", "libomptarget.so").find("depend clause"), std::string::npos);
  EXPECT_NE(advice_under("sycl::queue::memcpy", "libsycl.so.8").find("depends_on"), std::string::npos);
  EXPECT_EQ(advice_under("submit", "libapp.so"), "");
}

}  // namespace
}  // namespace zemem
