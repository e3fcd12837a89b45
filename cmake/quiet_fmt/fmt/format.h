// GCC 12 warns falsely about fmt's big integers, depending on how it inlines them, although fmt is a system
// header. This file comes first in the include path, and turns those warnings off for fmt's code alone.
#pragma once

#pragma GCC diagnostic push
#ifndef __clang__  // clang-tidy reads this file too, and does not know these warnings
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif
#include_next <fmt/format.h>
#pragma GCC diagnostic pop
