#include "probe/probe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "probe/search.hpp"
#include "provider/result_name.hpp"
#include "support/text.hpp"

namespace zemem::samples {
namespace {

Answer try_size(const Gpu& gpu, const Request& request, Kind kind, Bytes size) {
  const Block block(gpu, kind, size, request.limits);
  Answer answer{kind, size, block.result()};
  if (request.verify && block.allocated()) answer.verification = block.verify();
  return answer;
}

Answer find_max(const Gpu& gpu, const Request& request, Kind kind) {
  ze_result_t last_result = ZE_RESULT_SUCCESS;
  const Direction direction = request.limits == Limits::relaxed ? Direction::up_too : Direction::down_only;
  const Largest largest = find_largest(gpu.properties.maxMemAllocSize, direction, [&](Bytes size) {
    last_result = Block(gpu, kind, size, request.limits).result();
    return last_result == ZE_RESULT_SUCCESS;
  });
  if (largest.size == 0) return {kind, 0, last_result, largest.tries};
  Answer answer = request.verify ? try_size(gpu, request, kind, largest.size) : Answer{kind, largest.size};
  answer.tries = largest.tries;
  return answer;
}

std::string_view type_name(ze_device_type_t type) {
  constexpr std::array<std::string_view, 6> names{"unknown", "GPU", "CPU", "FPGA", "MCA", "VPU"};
  return names.at(type < names.size() ? type : 0);
}

bool is_integrated(const Gpu& gpu) {
  return (gpu.properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED) != 0;
}

void print_heading(const Gpu& gpu, const Request& request) {
  const ze_device_properties_t& device = gpu.properties;
  fmt::print("Device {}: {}, {} {}, vendor id {:#06x}\n", request.device, printable(device.name),
             is_integrated(gpu) ? "integrated" : "discrete", type_name(device.type), device.vendorId);
  fmt::print("maxMemAllocSize: {}\n", exact_size(device.maxMemAllocSize));
  if (!request.size) fmt::print("{:<6}  {:<36}  {:<36}  tries  result\n", "kind", "reported", "usable");
}

std::string verdict(const Answer& answer) {
  using enum Verification::Outcome;
  if (answer.result != ZE_RESULT_SUCCESS) return name_of(answer.result);
  const auto& [outcome, reason] = answer.verification;
  if (outcome == verified) return "OK, first and last page verified";
  if (outcome == impossible) return "OK, but could not be verified: " + reason;
  if (outcome == failed) return "allocated, but verification FAILED: " + reason;
  return "OK";
}

void print_answer(const Gpu& gpu, const Request& request, const Answer& answer) {
  if (request.size) {
    fmt::print("{:<6}  {}: {}\n", kind_name(answer.kind), exact_size(answer.size), verdict(answer));
  } else {
    fmt::print("{:<6}  {:<36}  {:<36}  {:>5}  {}\n", kind_name(answer.kind),
               exact_size(gpu.properties.maxMemAllocSize), exact_size(answer.size), answer.tries,
               verdict(answer));
  }
}

void print_search_notes(const Request& request) {
  if (request.limits != Limits::relaxed) {
    fmt::print("Nothing over the reported size was tried: levelZeroAlloc --find-max --relaxed climbs.\n");
  }
  if (!request.verify) fmt::print("The memory was not touched: --verify writes to it and reads it back.\n");
}

void print_json(const Gpu& gpu, const Request& request, const std::vector<Answer>& answers) {
  constexpr std::array outcomes{"not-asked", "verified", "impossible", "failed"};
  nlohmann::ordered_json document{{"device",
                                   {{"index", request.device},
                                    {"name", printable(gpu.properties.name)},
                                    {"type", type_name(gpu.properties.type)},
                                    {"integrated", is_integrated(gpu)},
                                    {"vendor_id", gpu.properties.vendorId},
                                    {"max_mem_alloc_size", gpu.properties.maxMemAllocSize}}},
                                  {"relaxed", request.limits == Limits::relaxed}};
  for (const Answer& answer : answers) {
    nlohmann::ordered_json entry{{"kind", kind_name(answer.kind)}};
    if (request.size) {
      entry["size"] = answer.size;
    } else {
      entry["reported"] = gpu.properties.maxMemAllocSize;
      entry["usable"] = answer.size;
      entry["tries"] = answer.tries;
    }
    entry["ok"] = answer.ok();
    entry["result"] = name_of(answer.result);
    entry["verification"] = outcomes.at(static_cast<std::size_t>(answer.verification.outcome));
    if (!answer.verification.reason.empty()) entry["reason"] = answer.verification.reason;
    document["results"].push_back(entry);
  }
  fmt::print("{}\n", document.dump(2));
}

}  // namespace

bool run_probe(const Request& request) {
  const Gpu gpu(request.device);
  if (request.limits == Limits::relaxed && !gpu.has_extension(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME)) {
    fmt::print(stderr, "levelZeroAlloc: the driver lacks {}, so it may ignore --relaxed\n",
               ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME);
  }
  if (!request.json) print_heading(gpu, request);
  std::vector<Answer> answers;
  for (const Kind kind : request.kinds) {
    // What is known so far must be out before a try that may hang or kill the process.
    std::fflush(stdout);
    answers.push_back(request.size ? try_size(gpu, request, kind, *request.size)
                                   : find_max(gpu, request, kind));
    if (!request.json) print_answer(gpu, request, answers.back());
  }
  if (request.json) {
    print_json(gpu, request, answers);
  } else if (!request.size) {
    print_search_notes(request);
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw std::runtime_error("cannot write the output");
  return std::ranges::all_of(answers, &Answer::ok);
}

}  // namespace zemem::samples
