// Races, divergent barriers and reads of unset memory, marked as in bugs.cpp. After the scenario `corrected`
// each runs as its corrected twin. The scenarios whose names start with sound_ are correct as they are.
#include <numeric>
#include <vector>

#include "scenarios.hpp"

namespace {

bool is_corrected = false;

SCENARIO(corrected) { is_corrected = true; }

sycl::queue& queue() {
  static sycl::queue shared{sycl::property::queue::in_order()};
  return shared;
}

template <typename Item = int>
class OnDevice {
 public:
  // The first `set` items get 1, 2, 3 and so on.
  explicit OnDevice(std::size_t size, std::size_t set = 0)
      : items(sycl::malloc_device<Item>(size, queue())), size_(size) {
    if constexpr (std::is_arithmetic_v<Item>) {
      std::vector<Item> numbers(set);
      std::iota(numbers.begin(), numbers.end(), Item{1});
      queue().copy(numbers.data(), items, set).wait();
    }
  }
  OnDevice(const OnDevice&) = delete;
  ~OnDevice() {
    queue().wait();
    sycl::free(items, queue());
  }

  double sum() const {
    std::vector<Item> numbers(size_);
    queue().copy(items, numbers.data(), size_).wait();
    return std::accumulate(numbers.begin(), numbers.end(), 0.0);
  }

  Item* const items;

 private:
  std::size_t size_;
};

constexpr int group_size = 64;

// The kernel gets its item, its local id, a tile of one int for each work item, and whether it is corrected.
template <typename Kernel>
void in_groups(std::size_t groups, Kernel kernel) {
  queue().submit([&](sycl::handler& handler) {
    const sycl::local_accessor<int> tile(group_size, handler);
    handler.parallel_for(sycl::nd_range<1>(groups * group_size, group_size),
                         [=, right = is_corrected](sycl::nd_item<1> item) {
                           kernel(item, static_cast<int>(item.get_local_id(0)), &tile[0], right);
                         });
  });
}

template <sycl::access::address_space space = sycl::access::address_space::local_space>
auto atomic(int& place) {
  return sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device, space>(place);
}

SCENARIO(cleared_counts) {
  const OnDevice out(group_size);
  in_groups(1, [to = out.items](sycl::nd_item<1> item, int own, int* counts, bool right) {
    int seen = 0;
    for (int round = 0; round < 3; ++round) {
      counts[own] = 0;  // BUG cleared_counts
      sycl::group_barrier(item.get_group());
      atomic(counts[(own * 7 + round) % 8]) += 1;
      sycl::group_barrier(item.get_group());
      seen += counts[own % 8];  // BUG read of counts
      if (right) sycl::group_barrier(item.get_group());
    }
    to[own] = seen;
  });
  answer(out.sum());
}

void reduce(const int* from, int* to, std::size_t groups, int first_step_with_barrier) {
  in_groups(groups, [=](sycl::nd_item<1> item, int own, int* tile, bool) {
    tile[own] = from[item.get_global_id(0)];  // BUG half_filled_reduction
    sycl::group_barrier(item.get_group());
    for (int step = group_size / 2; step > 0; step /= 2) {
      if (own < step) tile[own] += tile[own + step];  // BUG tree_reduction
      if (step >= first_step_with_barrier) sycl::group_barrier(item.get_group());
    }
    if (own == 0) to[item.get_group(0)] = tile[0];
  });
}

// The last steps rely on lock step within a sub-group.
SCENARIO(tree_reduction) {
  const OnDevice in(2 * group_size, 2 * group_size), out(2);
  reduce(in.items, out.items, 2, is_corrected ? 1 : 16);
  answer(out.sum());
}

SCENARIO(half_filled_reduction) {
  const OnDevice in(2 * group_size, is_corrected ? 2 * group_size : 100), out(2);
  reduce(in.items, out.items, 2, 1);
  answer(out.sum());
}

SCENARIO(scan_in_place) {
  const OnDevice out(group_size);
  in_groups(1, [to = out.items](sycl::nd_item<1> item, int own, int* tile, bool right) {
    tile[own] = own + 1;
    for (int step = 1; step < group_size; step *= 2) {
      sycl::group_barrier(item.get_group());
      const int before = own >= step ? tile[own - step] : 0;  // BUG read of scan
      if (right) sycl::group_barrier(item.get_group());
      tile[own] += before;  // BUG scan_in_place
    }
    to[own] = tile[own];
  });
  answer(out.sum());
}

SCENARIO(unordered_reset) {
  const OnDevice out(1);
  in_groups(1, [to = out.items](sycl::nd_item<1> item, int own, int* tile, bool right) {
    if (own == 0) tile[0] = 0;  // BUG reset
    if (right) sycl::group_barrier(item.get_group());
    atomic(tile[0]) += own;  // BUG unordered_reset
    sycl::group_barrier(item.get_group());
    if (own == 0) *to = tile[0];
  });
  answer(out.sum());
}

// A launch so large that most groups run in a second build. Only the last group has too few rows.
enum class Flaw : std::uint8_t { none, no_barrier, unset_edge };
template <Flaw flaw>
double multiply() {
  constexpr std::size_t edge = 8, side = 256, depth = 16;
  const OnDevice<float> from(side * depth, side * depth), to(side * side);
  queue().submit([&](sycl::handler& handler) {
    const sycl::local_accessor<float, 2> left({edge, edge}, handler), right({edge, edge}, handler);
    handler.parallel_for(sycl::nd_range<2>({side, side}, {edge, edge}),
                         [=, in = from.items, out = to.items](sycl::nd_item<2> item) {
                           const std::size_t row = item.get_global_id(0), column = item.get_global_id(1);
                           const std::size_t y = item.get_local_id(0), x = item.get_local_id(1);
                           float sum = 0;
                           for (std::size_t start = 0; start < depth; start += edge) {
                             const int number = static_cast<int>(in[row * depth + start + x]);
                             left[y][x] = number % 3;  // BUG tiled_product
                             if (flaw != Flaw::unset_edge || column < side - 1) right[y][x] = 1;
                             sycl::group_barrier(item.get_group());
                             for (std::size_t k = 0; k < edge; ++k)
                               sum += left[y][k] * right[k][x];  // BUG unset_tile
                             if (flaw != Flaw::no_barrier) sycl::group_barrier(item.get_group());
                           }
                           out[row * side + column] = sum;
                         });
  });
  return to.sum();
}

SCENARIO(tiled_product) { answer(is_corrected ? multiply<Flaw::none>() : multiply<Flaw::no_barrier>()); }
SCENARIO(unset_tile) { answer(is_corrected ? multiply<Flaw::none>() : multiply<Flaw::unset_edge>()); }

SCENARIO(early_return) {
  const OnDevice out(100);
  in_groups(2, [to = out.items](sycl::nd_item<1> item, int own, int* tile, bool right) {
    const std::size_t index = item.get_global_id(0);
    if (!right && index >= 100) return;
    tile[own] = own;
    sycl::group_barrier(item.get_group());  // BUG early_return
    if (index < 100) to[index] = tile[0] + 1;
  });
  answer(out.sum());
}

// The number of rounds comes from memory, and differs in one group in the middle of a large launch.
SCENARIO(uneven_rounds) {
  constexpr std::size_t groups = 1024;
  const OnDevice rounds(groups * group_size);
  queue().fill(rounds.items, 2, groups * group_size);
  if (!is_corrected) queue().fill(rounds.items + 500 * group_size + 3, 3, 1);
  queue().parallel_for(sycl::nd_range<1>(groups * group_size, group_size),
                       [counts = rounds.items](sycl::nd_item<1> item) {
                         for (int round = counts[item.get_global_id(0)]; round > 0; --round)
                           sycl::group_barrier(item.get_group());  // BUG uneven_rounds
                       });
  answer(rounds.sum());
}

SCENARIO(scaled_by_zero) {
  const OnDevice<float> x(10, 10), y(10, is_corrected ? 10 : 0);
  const volatile float zero = 0;
  queue().parallel_for(10, [dot = x.items, out = y.items, beta = zero](sycl::id<1> i) {
    out[i] = dot[i] + beta * out[i];  // BUG scaled_by_zero
  });
  answer(y.sum());
}

// One kernel writes half of a block, and a copy takes that to another.
SCENARIO(half_filled_copy) {
  constexpr std::size_t count = 1 << 17;
  const OnDevice first(count), second(count, count), out(count);
  queue().parallel_for(is_corrected ? count : count / 2, [to = first.items](sycl::id<1> i) { to[i] = 2; });
  queue().copy(first.items, second.items, count);
  queue().parallel_for(count, [from = second.items, to = out.items](sycl::id<1> i) {
    to[i] = from[i];  // BUG half_filled_copy
  });
  answer(out.sum());
}

SCENARIO(unset_counter) {
  const OnDevice counter(1, is_corrected ? 1 : 0);
  queue().parallel_for(10, [count = counter.items](sycl::id<1>) {
    atomic<sycl::access::address_space::global_space>(*count) += 1;  // BUG unset_counter
  });
  answer(counter.sum());
}

SCENARIO(unset_condition) {
  const OnDevice flags(8, is_corrected ? 8 : 7), out(8, 8);
  queue().parallel_for(8, [from = flags.items, to = out.items](sycl::id<1> i) {
    if (from[i] > 4) to[i] = 0;  // BUG unset_condition
  });
  answer(out.sum());
}

SCENARIO(sound_groups) {
  const OnDevice out(group_size);
  in_groups(1, [to = out.items](sycl::nd_item<1> item, int own, int* tile, bool) {
    const sycl::sub_group near = item.get_sub_group();
    tile[0] = 5;  // the same value from all
    int sum = tile[0];
    sycl::group_barrier(item.get_group());
    tile[own] = own;
    sycl::group_barrier(near);
    sum += tile[own ^ 1];
    sum += sycl::inclusive_scan_over_group(item.get_group(), 1, sycl::plus<>());
    to[own] = sum + sycl::shift_group_left(near, 0, 1);
  });
  answer(out.sum());
}

// The last to arrive at a counter reads what all have written.
SCENARIO(sound_counter) {
  const OnDevice out(1);
  in_groups(1, [to = out.items](sycl::nd_item<1> item, int own, int* tile, bool) {
    if (own == 0) tile[0] = 0;
    sycl::group_barrier(item.get_group());
    if (own != 0) tile[own] = own;
    const sycl::atomic_ref<int, sycl::memory_order::acq_rel, sycl::memory_scope::work_group> arrived(tile[0]);
    if (arrived.fetch_add(1) != group_size - 1) return;
    int sum = 0;
    for (int other = 1; other < group_size; ++other) sum += tile[other];
    *to = sum;
  });
  answer(out.sum());
}

// The optimiser makes all work items load the first element, and SYCL copies the broadcast's argument.
SCENARIO(sound_dropped_loads) {
  const OnDevice out(group_size);
  in_groups(1, [to = out.items](sycl::nd_item<1> item, int own, int* unset, bool) {
    auto& tile = *sycl::ext::oneapi::group_local_memory_for_overwrite<int[group_size]>(item.get_group());
    if (own == 0) unset[0] = 1;
    tile[own] = sycl::group_broadcast(item.get_group(), unset[own], 0);
    for (int step = group_size / 2; step > 0; step /= 2) {
      sycl::group_barrier(item.get_group());
      if (own < step) tile[own] += tile[own + step];
    }
    to[own] = own == 0 ? tile[0] : 0;
  });
  answer(out.sum());
}

SCENARIO(sound_first_writes) {
  struct Flags {
    unsigned seen : 1, rest : 31;
  };
  const OnDevice<Flags> flags(8);
  const OnDevice in(16, 16), out(16);
  queue().parallel_for(8, [to = flags.items](sycl::id<1> i) { to[i].seen = 0; });
  queue().submit([&](sycl::handler& handler) {
    handler.parallel_for_work_group(
        sycl::range(2), sycl::range(8),
        [bits = flags.items, from = in.items, to = out.items](sycl::group<1> group) {
          sycl::private_memory<int> own(group);
          const int bias = from[group.get_group_id(0)];
          group.parallel_for_work_item(
              [&](sycl::h_item<1> item) { own(item) = from[item.get_global_id(0)]; });
          group.parallel_for_work_item([&](sycl::h_item<1> item) {
            to[item.get_global_id(0)] = own(item) + bias + bits[item.get_local_id(0)].seen;
          });
        });
  });
  answer(out.sum());
}

struct Padded {
  int number;
  double weight;
  unsigned low : 3, high : 5;
};

SCENARIO(sound_unset_bytes) {
  const OnDevice<Padded> first(8), second(8);
  const OnDevice<sycl::float3> points(8);
  const OnDevice half(8, 4), out(8);
  queue().parallel_for(8, [one = first.items, point = points.items](sycl::id<1> i) {
    one[i].number = 1;
    one[i].weight = 2;
    one[i].low = 0;
    one[i].high = 3;
    for (int axis = 0; axis < 3; ++axis) point[i][axis] = 1;
  });
  queue().parallel_for(8, [one = first.items, two = second.items](sycl::id<1> i) {
    Padded copy = one[i];
    copy.number += 1;
    two[i] = copy;
  });
  queue().parallel_for(
      8, [two = second.items, point = points.items, some = half.items, to = out.items](sycl::id<1> i) {
        const int loaded_ahead = some[i];
        const sycl::float3 doubled = point[i] * 2;
        to[i] = two[i].number + two[i].high + static_cast<int>(doubled.z()) + (i < 4 ? loaded_ahead + 1 : 0);
      });
  answer(out.sum());
}

SCENARIO(sound_runtime) {
  const OnDevice total(1, 1), rows(64), out(4);
  queue().parallel_for(sycl::range(1000), sycl::reduction(total.items, sycl::plus<>()),
                       [](sycl::id<1>, auto& sum) { sum += 2; });
  queue().ext_oneapi_fill2d(rows.items, 16, 3, 4, 4);
  queue().submit([&](sycl::handler& handler) {
    handler.parallel_for_work_group(
        sycl::range(4), sycl::range(4), [from = rows.items, to = out.items](sycl::group<1> group) {
          int tile[4];
          group.parallel_for_work_item([&](sycl::h_item<1> item) {
            tile[item.get_local_id(0)] = from[group.get_group_id(0) * 16 + item.get_local_id(0)];
          });
          to[group.get_group_id(0)] = tile[0] + tile[3];
        });
  });
  answer(total.sum(), out.sum());
}

}  // namespace
