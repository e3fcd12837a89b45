// A kernel whose results are known. Some engines compute wrongly on some processors, and report no error.
#pragma once

#include "simulator/kernels/opencl.hpp"

namespace zemem::sim {

// Its SPIR-V. It has no sub-group or group instruction.
std::string known_answers_module(const OpenCl& opencl);

// Runs it, and describes the first wrong result. Empty if all are right. Throws OpenClError.
std::string wrong_answer(const OpenCl& opencl, cl_program program);

}  // namespace zemem::sim
