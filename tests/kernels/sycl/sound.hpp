// Correct kernels whose pointers are hard to follow. A part of field.cpp, so that they share its two builds.
#pragma once

#include <cassert>

namespace {

// Runs one group, whose work items add their results up.
template <typename Kernel>
void answer_with_group(std::size_t items, Kernel kernel) {
  int* total = sycl::malloc_shared<int>(1, queue());
  *total = 0;
  queue()
      .submit([&](sycl::handler& handler) {
        const sycl::local_accessor<int> left(64, handler), right(64, handler);
        handler.parallel_for(sycl::nd_range<1>(items, items), [=](sycl::nd_item<1> item) {
          sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>(*total) +=
              kernel(item, &left[0], &right[0], total);
        });
      })
      .wait();
  answer(*total);
  sycl::free(total, queue());
}

struct Cursor {
  int* at;
};

// The second array may start where the first ends.
SCENARIO(copied_cursor) {
  answer_with_group(4, [](sycl::nd_item<1> item, int*, int*, int*) {
    int first[4] = {1, 2, 3, 4}, second[4] = {10, 20, 30, 40}, sum = 0;
    Cursor cursor{first};
    for (; cursor.at != first + 4; ++cursor.at) sum += *cursor.at;
    const Cursor other{second};
    cursor = other;
    return sycl::reduce_over_group(item.get_group(), sum + cursor.at[1], sycl::maximum<>());
  });
}

// The second pointer lies in the first tile.
SCENARIO(biased_tiles) {
  answer_with_group(64, [](sycl::nd_item<1> item, int* left, int* right, int*) {
    const int id = static_cast<int>(item.get_local_id(0)),
              bias = static_cast<int>(item.get_local_range(0)) / 2;
    const Cursor tiles[2] = {{left - bias}, {right - bias}};
    for (const int tile : {id & 1, 1 - (id & 1)}) tiles[tile].at[id + bias] = tile;
    sycl::group_barrier(item.get_group());
    return tiles[id & 1].at[63 - id + bias];
  });
}

SCENARIO(far_biased) {
  const Floats numbers(4);
  const std::size_t bias = std::size_t{1} << 44;
  const float* moved = numbers.items - bias;
  answer_with_group(4, [=](sycl::nd_item<1> item, int*, int*, int*) {
    return static_cast<int>(moved[bias + item.get_local_id(0)]);
  });
}

SCENARIO(address_spaces) {
  answer_with_group(3, [](sycl::nd_item<1> item, int* local, int*, int* global) {
    using Space = sycl::access::address_space;
    int own = 0;
    int* const pointers[3] = {global, local, &own};
    int* const pointer = pointers[item.get_local_id(0)];
    const bool is_global =
        sycl::address_space_cast<Space::global_space, sycl::access::decorated::no>(pointer) != nullptr;
    const bool is_local =
        sycl::address_space_cast<Space::local_space, sycl::access::decorated::no>(pointer) != nullptr;
    const int place = item.get_local_id(0) == 0 ? 1 : item.get_local_id(0) == 1 ? 10 : 100;
    return place * ((is_global ? 1 : 0) + (is_local ? 2 : 0));
  });
}

SCENARIO(asynchronous_copy) {
  answer_with_group(4, [](sycl::nd_item<1> item, int* local, int* other, int* global) {
    const auto to =
        sycl::address_space_cast<sycl::access::address_space::local_space, sycl::access::decorated::yes>(
            local);
    const auto from =
        sycl::address_space_cast<sycl::access::address_space::global_space, sycl::access::decorated::yes>(
            global);
    local[0] = other[0] = 5;
    sycl::group_barrier(item.get_group());
    item.wait_for(item.async_work_group_copy(to, from, 1));
    return local[0] + other[0];
  });
}

// An engine allows such a kernel only smaller groups.
SCENARIO(large_private_array) {
  answer_with_group(512, [](sycl::nd_item<1> item, int*, int*, int*) {
    int own[8192];
    const int id = static_cast<int>(item.get_local_id(0));
    for (int index = 0; index < 8192; ++index) own[index] = index ^ id;
    sycl::group_barrier(item.get_group());
    return own[id * 7 + 1] == ((id * 7 + 1) ^ id) ? 1 : 0;
  });
}

// This comes last: a pointer that a later kernel finds in a block need no longer be the host's.
SCENARIO(stored_constant) {
  static constexpr int table[4] = {1, 2, 3, 4};
  auto* stored = sycl::malloc_device<const int*>(1, queue());
  queue().single_task([=] { *stored = table; });
  answer_with_group(4,
                    [=](sycl::nd_item<1> item, int*, int*, int*) { return (*stored)[item.get_local_id(0)]; });
  sycl::free(stored, queue());
}

SCENARIO(failed_assertion) {
  answer_with_group(2, [](sycl::nd_item<1> item, int*, int*, int*) {
    assert(item.get_local_id(0) == 0);
    return 0;
  });
}

}  // namespace
