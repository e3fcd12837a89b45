// Reads from a SPIR-V module what Level Zero tells about it and OpenCL does not: the kinds and sizes of its
// kernels' parameters, its global variables and its specialization constants. Code is left to the engine.
#pragma once

#include <map>
#include <span>
#include <stdexcept>

#include "simulator/work/command.hpp"

namespace zemem::sim {

using SpirvId = std::uint32_t;
using SpirvWords = std::vector<std::uint32_t>;

// A module begins with a header, one of whose words is above every id.
constexpr std::size_t header_words = 5;
constexpr std::size_t bound_word = 3;

// what() is a sentence for the build log.
struct BuildFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct SpirvGlobal {
  SpirvId id = 0;
  std::vector<std::string> names;  // any of which finds it
  Bytes size = 0;
};

struct SpirvConstant {
  std::size_t instruction = 0;  // the index of its first word
  Bytes size = 0;
};

struct SpirvModule {
  SpirvWords words;
  std::vector<KernelSignature> kernels;
  std::vector<SpirvGlobal> globals;
  std::multimap<std::uint32_t, SpirvConstant> constants;  // by SpecId
  bool imports_functions = false;
  bool has_lines = false;
  std::vector<std::size_t> alignments;  // the words that promise an alignment, by index

  // Where new instructions may go, as indices of words, and the types that may be declared only once.
  std::size_t after_memory_model = 0;
  std::size_t first_function = 0;
  SpirvId void_type = 0;
  SpirvId uint64_type = 0;
};

// Whether the bytes are meant as SPIR-V with something in it, well-formed or not.
bool looks_like_spirv(std::span<const std::byte> bytes);

// Throws BuildFailure.
SpirvModule read_spirv(std::span<const std::byte> bytes);

}  // namespace zemem::sim
