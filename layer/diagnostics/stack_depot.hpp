// Call stacks, stored once each and named by a number.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "diagnostics/code_map.hpp"
#include "diagnostics/python_stacks.hpp"

namespace zemem {

enum class StackId : std::uint32_t { none = 0 };

// Recursion can make a new stack at every call, for ever. So once there are `whole` stacks, a new one is
// stored without its repeated frames. It still has every frame that a suppression could name, and there are
// few such stacks.
struct StackLimits {
  std::size_t whole = std::size_t{1} << 18;
  std::size_t all = std::size_t{1} << 21;
};

class StackDepot {
 public:
  StackDepot(const Settings& settings, Log& log, StackLimits limits = {});

  // The caller's stack, with its Python frames and without those of the layer and the loader. None if it
  // cannot be stored. A stack that was seen before takes no memory, and no lock that all threads share.
  StackId capture();
  // In a signal handler: the stack of the interrupted instruction.
  StackId capture_at_fault(Address instruction);
  // For code that is in none of the program's files, such as a kernel.
  StackId store_named(std::span<const SourceLocation> frames);
  // A new number for the same frames, or `stack` itself if the depot is full.
  StackId duplicate(StackId stack);
  // Innermost first.
  std::vector<const Location*> locations(StackId stack);

 private:
  // The stored stack that a sequence of return addresses maps to.
  struct Path {
    StackId stack;
    enum class Kind : std::uint32_t { native = 1, through_interpreter } kind;
  };

  StackId capture_or_throw();
  Path store_native_frames();
  StackId add_python_frames(std::uint64_t key, StackId native_stack);
  Path store(std::span<const NativeFrame> frames, const Trace& python);
  void remember(std::uint64_t key, Path path);
  StackId intern(std::span<const LocationId> frames);
  StackId find_or_add(std::span<const LocationId> frames, std::size_t limit);
  void forget_addresses();

  Log& log_;
  const StackLimits limits_;
  std::atomic<bool> has_told_of_limit_{false};
  Locations locations_;
  Unwinder unwinder_;
  PythonStacks python_;
  CodeMap code_;
  const bool shows_interpreter_frames_;
  const LocationId cut_;
  // Stacks are compared by a 63-bit hash. With a full depot, the chance of any collision is about 1 in 4
  // million. There are two maps because paths through the layer differ where the program's frames do not.
  ReadMostlyMap paths_;
  ReadMostlyMap by_locations_;
  alignas(64) Lock lock_{LockRank::stacks};
  std::vector<std::vector<LocationId>> stacks_;
};

}  // namespace zemem
