// What the findings about races, divergent barriers and unset bytes say.
#pragma once

#include "sanitizer/kernel_origin.hpp"

namespace zemem {

FindingId id_of_problem(guards::Problem problem);

// `object` describes the memory, and the access is relative to it.
Explanation explain_shadow_problem(const KernelOrigin& kernel, guards::Access kind,
                                   const guards::CheckedAccess& access, std::string_view object);

}  // namespace zemem
