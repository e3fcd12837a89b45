#include "sanitizer/shadow_findings.hpp"

#include "support/text.hpp"

namespace zemem {
namespace {

using guards::CheckedAccess;

Explanation explain_race(std::string_view kernel, guards::Access kind, const CheckedAccess& access,
                         std::string_view object) {
  const auto verb = [](guards::Access one) { return one == guards::Access::read ? "reads" : "writes"; };
  return {.message = fmt::format(
              "{} {} {} at offset {} of {}, which another work item {} with no barrier between", kernel,
              verb(kind), counted(access.size, "byte"), access.offset, object, verb(access.other.access)),
          .details = {fmt::format("They are work items {} and {} of group {}.", access.work_item[0],
                                  access.other.work_item, access.group)},
          .advice = "Put a group barrier between the two accesses, or make both atomic.",
          .freed_label = access.other.access == guards::Access::read ? "other read at" : "other write at"};
}

Explanation explain_divergence(std::string_view kernel, const CheckedAccess& access) {
  const std::string_view step = access.barrier.is_group_function ? "group function" : "barrier";
  return {
      .message = fmt::format("{} has a {} that only {} of a group's {} work items {}", kernel, step,
                             access.barrier.arrived, access.barrier.expected,
                             access.barrier.arrived == 1 ? "reaches" : "reach"),
      .details = {fmt::format("In group {}, work item {} waits here, and work item {} {}. A GPU may hang.",
                              access.group, access.work_item[0], access.other.work_item,
                              access.other.has_ended ? "has ended" : "waits elsewhere")},
      .advice = fmt::format("Move the {} out of the condition, and let no work item return before it.", step),
      .freed_label = "the other waits at"};
}

Explanation explain_unset_read(const KernelOrigin& kernel, const CheckedAccess& access,
                               std::string_view object) {
  Explanation explanation{.message = fmt::format("{} reads {} at offset {} of {}, which nothing has written",
                                                 kernel.subject(), counted(access.size, "byte"),
                                                 access.offset, object)};
  if (access.memory == guards::Memory::local) {
    explanation.advice =
        "Local memory starts with garbage. Write each element, and pass a barrier, before it is read.";
  } else {
    explanation.advice =
        "New device memory holds garbage. Fill it, or copy to all of it, before the kernel reads it.";
  }
  return explanation;
}

}  // namespace

FindingId id_of_problem(guards::Problem problem) {
  if (problem == guards::Problem::race) return FindingId::data_race;
  return problem == guards::Problem::divergence ? FindingId::barrier_divergence
                                                : FindingId::uninitialized_read;
}

Explanation explain_shadow_problem(const KernelOrigin& kernel, guards::Access kind,
                                   const CheckedAccess& access, std::string_view object) {
  if (access.problem == guards::Problem::unset_read) return explain_unset_read(kernel, access, object);
  Explanation explanation = access.problem == guards::Problem::race
                                ? explain_race(kernel.subject(), kind, access, object)
                                : explain_divergence(kernel.subject(), access);
  if (kernel.author != nullptr)
    explanation.advice = fmt::format(
        "The fault is in {}. Report it there, and suppress it until it is mended.", kernel.author->name);
  return explanation;
}

}  // namespace zemem
