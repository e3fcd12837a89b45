#include "diagnostics/unwinder.hpp"

#include <alloca.h>
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "support/thread_sanitizer.hpp"

namespace zemem {
namespace {

// Takes one of two calls at each level, as the bits of `path` say. The frames of all paths lie at the same
// places, and the padding moves them.
std::uint64_t fingerprint_along(Unwinder& unwinder, unsigned path, int levels, Bytes padding) {
  static_cast<volatile char*>(alloca(padding + 1))[0] = 0;
  if (levels == 0) return unwinder.fingerprint();
  if (path % 2 == 0) return fingerprint_along(unwinder, path / 2, levels - 1, 0);
  return fingerprint_along(unwinder, path / 2, levels - 1, padding);
}

TEST(Unwinder, GivesEachPathItsOwnFingerprint) {
  Unwinder unwinder;
  std::mt19937 random(1);
  std::map<unsigned, std::set<std::uint64_t>> by_path;
  std::set<std::uint64_t> all;
  for (int round = 0; round < 30'000; ++round) {
    const unsigned path = random() % 8;
    const std::uint64_t key = fingerprint_along(unwinder, path, 3, random() % 2 * 64);
    by_path[path].insert(key);
    all.insert(key);
    if (round == 20'000) unwinder.forget_addresses();
  }
  // The unwinder changes at the unload, and with it its own frames. With ThreadSanitizer, it is always
  // libgcc's.
  const std::size_t unwinders = has_thread_sanitizer() ? 1 : 2;
  for (const auto& [path, keys] : by_path) EXPECT_EQ(keys.size(), unwinders) << path;
  EXPECT_EQ(all.size(), 8 * unwinders);
}

}  // namespace
}  // namespace zemem
