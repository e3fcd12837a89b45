// The blocks that a program has carved from larger ones: those that it tells of with zememBlockAlloc, and
// llama.cpp's tensors.
#pragma once

#include <deque>
#include <map>

#include "heap/heap.hpp"
#include "support/simulator_guards.hpp"

namespace zemem {

struct CarvedBlock {
  Range range;
  std::string name;  // may be empty
  StackId carved_at = StackId::none;

  // Only for a tensor.
  const void* buffer = nullptr;
  std::string buffer_name;
  bool is_shared = false;  // several tensors take turns in this range, and the name is the latest one's

  // It holds the kernels that were launched from the first epoch until just before the second.
  guards::Epoch born = 0;
  guards::Epoch died = 0;

  bool is_tensor() const { return buffer != nullptr; }
};

// 'the 512-byte block "scores"'
std::string describe(const CarvedBlock& carved);
// A sentence that says where it lies in the outer block.
std::string describe_position(const CarvedBlock& carved, const Block& outer);

class CarvedBlocks {
 public:
  explicit CarvedBlocks(Heap& heap) : heap_(heap) {}

  bool is_in_use() const { return epoch() != 0; }
  guards::Epoch epoch() const { return epoch_.load(std::memory_order_acquire); }

  // These give the results that zemem.h describes. A tensor that overlaps others is joined with them.
  ze_result_t add(CarvedBlock carved);
  ze_result_t remove(Address base);
  void remove_tensors_of(const void* buffer);
  // For an outer block that is being freed.
  void remove_all_in(Range outer);

  // The live one around the address.
  std::optional<CarvedBlock> find(Address address);
  // What a kernel may reach from this pointer, if that is in a block that all the running kernels know.
  std::optional<Range> reach_of(Address pointer, guards::Epochs running);
  // The one to name for an access at this address, which went outside a range that reach_of() gave.
  std::optional<CarvedBlock> find_by_reach(Range reach, const Block& outer, Address address);

 private:
  using Blocks = std::map<Address, CarvedBlock>;
  // A block that is freed while its kernels wait for more frees than this no longer holds them.
  static constexpr std::size_t most_retired = 4096;

  // These need the lock.
  Blocks::iterator first_ending_after(Address address);
  Blocks::iterator retire(Blocks::iterator block);
  const CarvedBlock* known_to(guards::Epochs running, Address address);

  Heap& heap_;
  std::atomic<guards::Epoch> epoch_{0};  // is changed under the lock
  Lock lock_{LockRank::table};
  Blocks live_;                      // by base; they are disjoint
  std::deque<CarvedBlock> retired_;  // newest first
};

}  // namespace zemem
