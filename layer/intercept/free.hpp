// The general path of a free.
#pragma once

#include <string_view>

#include "driver/request.hpp"

namespace zemem {

struct FreeCall {
  std::string_view function;
  ze_context_handle_t context = nullptr;
  Address address = 0;
  FreePolicy policy = FreePolicy::plain;
};

ze_result_t free_memory(const FreeCall& call);

}  // namespace zemem
