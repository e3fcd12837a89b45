// Kernels' names as their authors know them.
#pragma once

#include <string>
#include <string_view>

#include "frameworks/framework.hpp"

namespace zemem {

// SYCL names a kernel by a mangled type, often that of a lambda inside SYCL's or Kokkos's wrappers. This
// turns such a name into "Image::blur::lambda". The result may be long.
std::string whole_kernel_name(std::string_view symbol);

// The library whose namespace contains a name from whole_kernel_name(), or null.
const Framework* author_of_kernel(std::string_view whole_name);

// Shortens a long name, or that of a library's kernel, to its operation and its data types:
// "reduction_seq<int, long>".
std::string brief_kernel_name(std::string_view whole_name);

inline std::string readable_kernel_name(std::string_view symbol) {
  return brief_kernel_name(whole_kernel_name(symbol));
}

}  // namespace zemem
