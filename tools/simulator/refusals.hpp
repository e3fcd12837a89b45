// Tells the user which missing feature of the simulator a program has needed. An error code does not say
// that, and many programs never show a build log. All of these functions need the simulator's lock.
#pragma once

#include <cstdint>
#include <string_view>

namespace zemem::sim {

enum class Lack : std::uint8_t { native_code, images, root_group };

// Prints the message once for each process. `refused` begins the sentence, as in "zeSamplerCreate".
void explain_refusal(Lack lack, std::string_view refused);

// Some libraries try a GPU's binary first and then SPIR-V. So unless the caller is known to have no fallback,
// the message is held until exit, and printed only if the thread has created no module since.
void explain_native_binary();
void note_module_made();

}  // namespace zemem::sim
