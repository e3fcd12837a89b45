#include "simulator/kernels/builtins.hpp"

#include "simulator/faults/watch.hpp"
#include "simulator/work/execute.hpp"

namespace zemem::sim {
namespace {

constexpr Parameter pointer_parameter{ParameterKind::buffer, 8};
constexpr Parameter word_parameter{ParameterKind::value, 8};

// Each runs once, whatever its group count.
class StoreKernel : public KernelCode {
 public:
  explicit StoreKernel(Offsets offsets) : offsets_(offsets) {
    signature = {"store", {pointer_parameter, word_parameter, {ParameterKind::value, 1}}};
  }

  bool run(const Launch& launch, Execution execution) const override {
    const Address pointer = launch.arguments[0].word();
    const Bytes offset = launch.arguments[1].word();
    const bool wraps = offsets_ == Offsets::narrow && static_cast<std::int64_t>(offset) > 0;
    const Bytes reach = wraps ? offset & UINT32_MAX : offset;
    if (!check_builtin_access(launch, pointer, {pointer + reach, 1}, guards::Access::write, execution))
      return true;
    return is_resident(launch, pointer, execution.device) &&
           write_bytes(pointer, reach, launch.arguments[2].bytes.data(), 1);
  }
  std::optional<Bytes> cost(const Launch& /*launch*/) const override { return 1; }

 private:
  Offsets offsets_;
};

class CopyKernel : public KernelCode {
 public:
  CopyKernel() { signature = {"copy", {pointer_parameter, pointer_parameter, word_parameter}}; }

  bool run(const Launch& launch, Execution execution) const override {
    const Copy copy{{launch.arguments[0].word()}, {launch.arguments[1].word()}, launch.arguments[2].word()};
    const auto check = [&](Address pointer, guards::Access access) {
      return check_builtin_access(launch, pointer, {pointer, copy.width}, access, execution);
    };
    const bool may_read = check(copy.from.first, guards::Access::read);
    if (!check(copy.to.first, guards::Access::write) || !may_read) return true;
    return is_resident(launch, copy.to.first, execution.device) &&
           is_resident(launch, copy.from.first, execution.device) && execute(copy, execution);
  }
  std::optional<Bytes> cost(const Launch& launch) const override { return launch.arguments[2].word(); }
};

class NoopKernel : public KernelCode {
 public:
  NoopKernel() { signature = {"noop", std::vector(4, word_parameter)}; }

  bool run(const Launch& /*launch*/, Execution /*execution*/) const override { return true; }
  std::optional<Bytes> cost(const Launch& /*launch*/) const override { return 0; }
};

}  // namespace

std::shared_ptr<const KernelCode> builtin_kernel(std::string_view name, Offsets offsets) {
  if (name == "store") return std::make_shared<StoreKernel>(offsets);
  if (name == "copy") return std::make_shared<CopyKernel>();
  return name == "noop" ? std::make_shared<NoopKernel>() : nullptr;
}

}  // namespace zemem::sim
