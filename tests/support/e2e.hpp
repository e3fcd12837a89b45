// What every end-to-end test includes. Start with child.hpp.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <set>
#include <thread>

#include "support/child.hpp"
#include "support/gpu.hpp"

#define EXPECT_OK(...) EXPECT_EQ(__VA_ARGS__, ZE_RESULT_SUCCESS)
#define ASSERT_OK(...) ASSERT_EQ(__VA_ARGS__, ZE_RESULT_SUCCESS)
#define EXPECT_SILENT(outcome) EXPECT_EQ((outcome).err, "")
#define EXPECT_HAS(whole, part) EXPECT_PRED2(::zemem::test::contains, whole, part)
// The finding's stack with this label, such as "freed at", passes through the line of MARKED(mark, ...).
#define EXPECT_STACK(outcome, id, label, mark) \
  EXPECT_TRUE((outcome).finding(id).stack_has(label, (outcome).place(mark))) << (outcome)

// Before in_child, with one of newer_calls.hpp.
#define SKIP_WITHOUT(call) \
  if (!(call).exists()) GTEST_SKIP() << "this loader has no " << (call).name

namespace zemem::test {

inline const Words intel_models{"tgllp", "dg1", "dg2", "pvc"};
inline constexpr Bytes default_threshold = 64 * KiB;
inline constexpr Bytes default_max_alloc = 4294959104;

// Whether this is a build with AddressSanitizer or ThreadSanitizer.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

inline bool contains(const std::string& whole, const std::string& part) {
  return whole.find(part) != std::string::npos;
}

// Names the cases of a TEST_P whose parameter is a word.
inline std::string word_as_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

}  // namespace zemem::test
