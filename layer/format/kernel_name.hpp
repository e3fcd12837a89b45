// Kernels' names as their authors know them.
#pragma once

#include <string>
#include <string_view>

#include "frameworks/framework.hpp"

namespace zemem {

// SYCL names a kernel by a mangled type, often that of a lambda inside wrappers of its own or of Kokkos's.
// Such a one becomes "Image::blur::lambda". The result may be long.
std::string whole_kernel_name(std::string_view symbol);

// The library in whose namespace a whole name lies, or null.
const Framework* author_of_kernel(std::string_view whole_name);

// A whole name that is long, or is a library's, keeps only its operation and its data types:
// "reduction_seq<int, long>".
std::string brief_kernel_name(std::string_view whole_name);

inline std::string readable_kernel_name(std::string_view symbol) {
  return brief_kernel_name(whole_kernel_name(symbol));
}

}  // namespace zemem
