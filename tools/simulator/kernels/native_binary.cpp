#include "simulator/kernels/native_binary.hpp"

#include "simulator/instrument/build_failure.hpp"
#include "simulator/kernels/records.hpp"

namespace zemem::sim {
namespace {

// The native binary of a compiled module is this, then each input's flags and SPIR-V as records. It is
// compiled again when it is loaded, so one that a program has stored outlasts a change of engine.
constexpr std::string_view native_mark = "zemem simulator module 1\n";

}  // namespace

std::vector<ModuleInput> native_inputs(std::string_view binary) {
  if (binary.starts_with("\177ELF") || binary.starts_with("!<arch>")) {
    throw BuildFailure(
        "The simulator cannot run a GPU's native binary. Build the program for SPIR-V (spir64).");
  }
  if (!binary.starts_with(native_mark)) return {{"", std::string(binary)}};
  const auto records = split_records(binary.substr(native_mark.size()));
  if (!records || records->empty() || records->size() % 2 != 0)
    throw BuildFailure("The native binary is cut short.");
  std::vector<ModuleInput> inputs;
  for (std::size_t index = 0; index < records->size(); index += 2) {
    inputs.push_back({std::string((*records)[index + 1]), std::string((*records)[index])});
  }
  return inputs;
}

// For a module with only the built-in kernels it is the build flags, a line for each input.
std::string native_binary(const Module& module) {
  std::string binary(module.program ? native_mark : "");
  for (const ModuleInput& input : module.inputs) {
    if (module.program) {
      append_record(binary, input.flags);
      append_record(binary, input.bytes);
    } else {
      binary += (&input == module.inputs.data() ? "" : "\n") + input.flags;
    }
  }
  return binary;
}

}  // namespace zemem::sim
