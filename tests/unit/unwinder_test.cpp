// The cached unwinder against libgcc's, through each shape of frame that compilers make.
#include "diagnostics/unwinder.hpp"

#include <alloca.h>
#include <gtest/gtest.h>

#include <csignal>
#include <functional>
#include <random>
#include <thread>

namespace zemem {
namespace {

using Continuation = std::function<void()>;

// Keeps a value on the stack, and the call before it from becoming a jump.
void keep_alive(const void* value) { asm volatile("" : : "r"(value) : "memory"); }

// The tests are built without optimisation, where every frame has a frame pointer.
#if defined(__clang__)
#define OPTIMISED __attribute__((noinline))
#else
#define OPTIMISED __attribute__((noinline, optimize("O2", "omit-frame-pointer")))
#endif

void with_frame_pointer(const Continuation& next) { next(); }

OPTIMISED void without_frame_pointer(const Continuation& next) {
  next();
  keep_alive(&next);
}

OPTIMISED void with_large_frame(const Continuation& next) {
  char buffer[40'000]{};
  keep_alive(buffer);
  next();
  keep_alive(buffer);
}

OPTIMISED void with_alloca(const Continuation& next) {
  const void* buffer = alloca(address_of(&next) % 512 + 1);
  next();
  keep_alive(buffer);
}

OPTIMISED void with_realigned_stack(const Continuation& next) {
  alignas(64) char aligned[64]{};
  const void* buffer = alloca(address_of(&next) % 512 + 1);
  keep_alive(aligned);
  next();
  keep_alive(buffer);
}

void through_the_c_library(const Continuation& next) {
  std::array<int, 2> pair{};
  const auto compare = [](const void*, const void*, void* own) {
    (*static_cast<const Continuation*>(own))();
    return 0;
  };
  qsort_r(pair.data(), pair.size(), sizeof(int), compare, const_cast<Continuation*>(&next));
}

void through_a_signal(const Continuation& next) {
  static const Continuation* pending = nullptr;
  pending = &next;
  struct sigaction action {};
  action.sa_handler = [](int) { (*pending)(); };
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);
}

// Locks are never destroyed.
Unwinder& shared_unwinder() {
  static auto* const unwinder = new Unwinder(*new Locations, [](const LoadedObject&) { return false; });
  return *unwinder;
}

void expect_same_as_libgcc() {
  std::array<NativeTrace, 2> traces;
  shared_unwinder().unwind(traces[0], InterpreterFrames::kept);
  shared_unwinder().unwind_slowly(traces[1], InterpreterFrames::kept);
  // Only the frames from this function's caller outward are the same for both.
  const auto outer_frames = [&](const Trace& trace, std::size_t count) {
    return std::vector(trace.locations.begin() + trace.size - count, trace.locations.begin() + trace.size);
  };
  ASSERT_FALSE(traces[1].is_cut);
  const std::size_t count = traces[1].size - 2;
  ASSERT_GT(traces[0].size, count);
  EXPECT_EQ(outer_frames(traces[0], count), outer_frames(traces[1], count));
}

void descend(std::mt19937& random, int depth) {
  constexpr std::array shapes{with_frame_pointer, without_frame_pointer, with_large_frame,
                              with_alloca,        with_realigned_stack,  through_the_c_library};
  if (depth == 0) return expect_same_as_libgcc();
  shapes.at(random() % shapes.size())([&] { descend(random, depth - 1); });
}

TEST(Unwinder, AgreesWithLibgccOnRandomStacksFromSeveralThreads) {
  std::array<std::thread, 3> threads;
  for (unsigned seed = 0; seed < threads.size(); ++seed) {
    threads.at(seed) = std::thread([seed] {
      std::mt19937 random(seed);
      for (int round = 0; round < 200; ++round) descend(random, round % 9);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Unwinder, GoesThroughASignalFrame) {
  through_a_signal([] { without_frame_pointer(expect_same_as_libgcc); });
}

TEST(Unwinder, HasARuleForEachShapeThatCompilersMake) {
  const auto kinds_in = [](void (*shape)(const Continuation&)) {
    std::set<FrameRule::Kind> kinds;
    for (Address at = 0; at < 96; ++at)
      kinds.insert(find_frame_rule(reinterpret_cast<std::uintptr_t>(shape) + at).kind);
    return kinds;
  };
  if (find_frame_rule(address_of(__builtin_return_address(0))).kind == FrameRule::Kind::unusual)
    GTEST_SKIP() << "only x86-64 has rules";
  EXPECT_TRUE(kinds_in(with_frame_pointer).contains(FrameRule::Kind::from_rbp));
  EXPECT_TRUE(kinds_in(without_frame_pointer).contains(FrameRule::Kind::from_rsp));
#if !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
  EXPECT_TRUE(kinds_in(with_realigned_stack).contains(FrameRule::Kind::realigned));
#endif
}

}  // namespace
}  // namespace zemem
