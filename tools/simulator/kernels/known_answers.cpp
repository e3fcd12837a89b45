#include "simulator/kernels/known_answers.hpp"

#include <spirv/unified1/OpenCL.std.h>

#include <array>
#include <cmath>
#include <cstring>
#include <spirv/unified1/spirv.hpp>
#include <sstream>

namespace zemem::sim {
namespace {

struct Question {
  const char* name;
  OpenCLLIB::Entrypoints instruction;
  bool takes_two;
  double (*answer)(double, double);
};

constexpr std::array questions{
    Question{"fmod", OpenCLLIB::Fmod, true, [](double x, double y) { return std::fmod(x, y); }},
    Question{"remainder", OpenCLLIB::Remainder, true,
             [](double x, double y) { return std::remainder(x, y); }},
    Question{"pow", OpenCLLIB::Pow, true, [](double x, double y) { return std::pow(x, y); }},
    Question{"sin", OpenCLLIB::Sin, false, [](double x, double /*y*/) { return std::sin(x); }},
    Question{"exp", OpenCLLIB::Exp, false, [](double x, double /*y*/) { return std::exp(x); }},
    Question{"log", OpenCLLIB::Log, false, [](double x, double /*y*/) { return std::log(x); }},
    Question{"sqrt", OpenCLLIB::Sqrt, false, [](double x, double /*y*/) { return std::sqrt(x); }},
};

// Each work item has one row. The kernel takes an array of them for float, and one for double.
template <typename Real>
struct Row {
  Real x;
  Real y;
  std::array<Real, questions.size()> answers;
};
constexpr std::uint32_t row_length = sizeof(Row<float>) / sizeof(float);
// An odd size makes an engine run both its vector code and its scalar code.
constexpr std::size_t question_rows = 67;
constexpr const char* answering_kernel = "answer";

std::vector<std::uint32_t> float_widths(const OpenCl& opencl) {
  if (opencl.value<cl_bitfield>(CL_DEVICE_DOUBLE_FP_CONFIG) == 0) return {32};
  return {32, 64};
}

class AnswersAssembler {
 public:
  using Words = std::vector<std::uint32_t>;

  std::uint32_t new_id() { return words_[3]++; }

  // The name, if any, lies between the two lists of operands.
  void add(spv::Op operation, Words operands, std::string_view name = {}, const Words& after = {}) {
    if (!name.empty()) {
      const std::size_t start = operands.size();
      operands.resize(start + name.size() / 4 + 1);
      std::memcpy(&operands[start], name.data(), name.size());
    }
    operands.insert(operands.end(), after.begin(), after.end());
    words_.push_back(static_cast<std::uint32_t>(operands.size() + 1) << spv::WordCountShift | operation);
    words_.insert(words_.end(), operands.begin(), operands.end());
  }
  std::uint32_t type(spv::Op operation, Words operands = {}) {
    const std::uint32_t id = new_id();
    operands.insert(operands.begin(), id);
    add(operation, operands);
    return id;
  }
  std::uint32_t value(spv::Op operation, std::uint32_t of_type, Words operands = {}) {
    const std::uint32_t id = new_id();
    operands.insert(operands.begin(), {of_type, id});
    add(operation, operands);
    return id;
  }

  std::string bytes() const { return {reinterpret_cast<const char*>(words_.data()), words_.size() * 4}; }

 private:
  Words words_{spv::MagicNumber, 0x10000, 0, 1, 0};
};

template <typename Real>
std::vector<Row<Real>> rows_to_ask() {
  std::vector<Row<Real>> rows(question_rows);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    rows[index].x = static_cast<Real>(index + 1) * static_cast<Real>(index % 4 == 3 ? -0.75 : 0.75);
    rows[index].y = static_cast<Real>(index % 5) + Real{1.25};
    rows[index].answers.fill(NAN);
  }
  return rows;
}

// The tolerance lets an engine be as inexact as fast math allows. The faults that are known are gross.
template <typename Real>
std::string first_wrong(const std::vector<Row<Real>>& rows, const char* type) {
  for (const Row<Real>& row : rows) {
    for (std::size_t index = 0; index < questions.size(); ++index) {
      const Question& question = questions[index];
      const double right = question.answer(row.x, row.y);
      if (std::isnan(right)) continue;
      if (std::abs(row.answers[index] - right) <= 0.002 * std::max(std::abs(right), 1.0)) continue;
      std::ostringstream text;
      text << question.name << '(' << row.x;
      if (question.takes_two) text << ", " << row.y;
      text << ") in " << type << " gives " << row.answers[index] << " and not " << right;
      return text.str();
    }
  }
  return {};
}

}  // namespace

std::string known_answers_module(const OpenCl& opencl) {
  const std::vector<std::uint32_t> widths = float_widths(opencl);
  AnswersAssembler out;
  const std::uint32_t library = out.new_id(), kernel = out.new_id(), global_id = out.new_id();
  for (const spv::Capability capability :
       {spv::CapabilityAddresses, spv::CapabilityKernel, spv::CapabilityInt64})
    out.add(spv::OpCapability, {capability});
  if (widths.size() > 1) out.add(spv::OpCapability, {spv::CapabilityFloat64});
  out.add(spv::OpExtInstImport, {library}, "OpenCL.std");
  out.add(spv::OpMemoryModel, {spv::AddressingModelPhysical64, spv::MemoryModelOpenCL});
  out.add(spv::OpEntryPoint, {spv::ExecutionModelKernel, kernel}, answering_kernel, {global_id});
  out.add(spv::OpSource, {spv::SourceLanguageOpenCL_C, 200000});
  out.add(spv::OpName, {global_id}, "__spirv_BuiltInGlobalInvocationId");
  out.add(spv::OpDecorate, {global_id, spv::DecorationBuiltIn, spv::BuiltInGlobalInvocationId});
  out.add(spv::OpDecorate, {global_id, spv::DecorationConstant});

  const std::uint32_t nothing = out.type(spv::OpTypeVoid);
  const std::uint32_t size = out.type(spv::OpTypeInt, {64, 0});
  const std::uint32_t sizes = out.type(spv::OpTypeVector, {size, 3});
  const std::uint32_t input = out.type(spv::OpTypePointer, {spv::StorageClassInput, sizes});
  out.add(spv::OpVariable, {input, global_id, spv::StorageClassInput});
  std::array<std::uint32_t, row_length + 1> numbers{};
  for (std::uint32_t number = 0; number <= row_length; ++number)
    numbers[number] = out.value(spv::OpConstant, size, {number, 0});
  struct Array {
    std::uint32_t real = 0, pointer = 0, parameter = 0;
  };
  std::vector<Array> arrays;
  AnswersAssembler::Words signature{nothing};
  for (const std::uint32_t width : widths) {
    const std::uint32_t real = out.type(spv::OpTypeFloat, {width});
    arrays.push_back({real, out.type(spv::OpTypePointer, {spv::StorageClassCrossWorkgroup, real})});
    signature.push_back(arrays.back().pointer);
  }
  const std::uint32_t function_type = out.type(spv::OpTypeFunction, signature);

  out.add(spv::OpFunction, {nothing, kernel, spv::FunctionControlMaskNone, function_type});
  for (Array& array : arrays) array.parameter = out.value(spv::OpFunctionParameter, array.pointer);
  out.add(spv::OpLabel, {out.new_id()});
  const std::uint32_t item =
      out.value(spv::OpCompositeExtract, size, {out.value(spv::OpLoad, sizes, {global_id}), 0});
  const std::uint32_t row_start = out.value(spv::OpIMul, size, {item, numbers[row_length]});
  for (const Array& array : arrays) {
    const auto place = [&](std::size_t column) {
      const std::uint32_t index = out.value(spv::OpIAdd, size, {row_start, numbers[column]});
      return out.value(spv::OpInBoundsPtrAccessChain, array.pointer, {array.parameter, index});
    };
    const std::uint32_t x = out.value(spv::OpLoad, array.real, {place(0)});
    const std::uint32_t y = out.value(spv::OpLoad, array.real, {place(1)});
    std::size_t column = 2;
    for (const Question& question : questions) {
      AnswersAssembler::Words call{library, question.instruction, x};
      if (question.takes_two) call.push_back(y);
      out.add(spv::OpStore, {place(column++), out.value(spv::OpExtInst, array.real, call)});
    }
  }
  out.add(spv::OpReturn, {});
  out.add(spv::OpFunctionEnd, {});
  return out.bytes();
}

std::string wrong_answer(const OpenCl& opencl, cl_program program) {
  const cl_icd_dispatch& api = *opencl.api;
  auto floats = rows_to_ask<float>();
  auto doubles = rows_to_ask<double>();
  if (float_widths(opencl).size() == 1) doubles.clear();
  cl_int result = CL_SUCCESS;
  cl_kernel kernel = api.clCreateKernel(program, answering_kernel, &result);
  check(result, "clCreateKernel");
  cl_command_queue queue =
      api.clCreateCommandQueueWithProperties(opencl.context, opencl.device, nullptr, &result);
  check(result, "clCreateCommandQueueWithProperties");
  check(api.clSetKernelArgSVMPointer(kernel, 0, floats.data()), "clSetKernelArgSVMPointer");
  if (!doubles.empty())
    check(api.clSetKernelArgSVMPointer(kernel, 1, doubles.data()), "clSetKernelArgSVMPointer");
  check(api.clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &question_rows, &question_rows, 0, nullptr,
                                   nullptr),
        "clEnqueueNDRangeKernel");
  check(api.clFinish(queue), "clFinish");
  api.clReleaseCommandQueue(queue);
  api.clReleaseKernel(kernel);
  const std::string wrong = first_wrong(floats, "float");
  return wrong.empty() ? first_wrong(doubles, "double") : wrong;
}

}  // namespace zemem::sim
