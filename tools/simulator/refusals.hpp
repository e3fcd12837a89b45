// Says what a program has needed and the simulator lacks. An error code does not tell that, and many programs
// never show a build log. All of these need the simulator's lock.
#pragma once

#include <cstdint>
#include <string_view>

namespace zemem::sim {

enum class Lack : std::uint8_t { native_code, images, root_group };

// Says it once in a process. `refused` begins the sentence, as in "zeSamplerCreate".
void explain_refusal(Lack lack, std::string_view refused);

// Some libraries offer a GPU's binary first and SPIR-V next. So unless the caller is known to have no second
// choice, this is said at exit, and only if the thread has made no module since.
void explain_native_binary();
void note_module_made();

}  // namespace zemem::sim
