#include "simulator/faults/instruction.hpp"

#include <Zydis/Zydis.h>

#include <array>

#include "support/host_readable.hpp"

namespace zemem::sim {
namespace {

constexpr greg_t zero_flag = 1 << 6;
constexpr greg_t trap_flag = 1 << 8;
// In a page fault's error code.
constexpr Address was_write = 1 << 1;
constexpr Address was_fetch = 1 << 4;
constexpr Address page_fault = 14;

struct Decoded {
  ZydisDecodedInstruction instruction;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all_operands;

  // With those that the instruction only implies.
  std::span<const ZydisDecodedOperand> operands() const {
    return {all_operands.data(), instruction.operand_count};
  }
};

// The decoder reads no byte past the instruction's end.
std::optional<Decoded> decode(Address address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  Decoded decoded{};
  const ZyanStatus status =
      ZydisDecoderDecodeFull(&decoder, pointer_to(address), ZYDIS_MAX_INSTRUCTION_LENGTH,
                             &decoded.instruction, decoded.all_operands.data());
  return ZYAN_SUCCESS(status) ? std::optional(decoded) : std::nullopt;
}

// Where a signal's context keeps the general register that this one is a part of.
std::optional<int> index_in_context(ZydisRegister part) {
  constexpr std::array in_zydis_order{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
  if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return std::nullopt;
  return in_zydis_order.at(whole - ZYDIS_REGISTER_RAX);
}

bool is_written(const ZydisDecodedOperand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

// Whether the processor would look it up at all. Its upper bits must all be the same.
bool is_canonical(Address address) { return (address + (Address{1} << 47)) >> 48 == 0; }

}  // namespace

std::optional<InterruptedThread::Touch> InterruptedThread::touch(const siginfo_t& signal) const {
  const auto access = [](bool writes) { return writes ? guards::Access::write : guards::Access::read; };
  if (signal.si_code <= 0) return std::nullopt;
  if (signal.si_code != SI_KERNEL) {
    if (value_of(REG_TRAPNO) != page_fault || (value_of(REG_ERR) & was_fetch) != 0) return std::nullopt;
    return Touch{address_of(signal.si_addr), access((value_of(REG_ERR) & was_write) != 0)};
  }
  // An address that is not canonical gives a fault with no address, so it is worked out from the operands.
  const auto decoded = is_host_readable(instruction()) ? decode(instruction()) : std::nullopt;
  if (!decoded) return std::nullopt;
  const auto value = [&](ZydisRegister name) {
    const auto index = index_in_context(name);
    return index ? value_of(*index) : 0;
  };
  for (const ZydisDecodedOperand& operand : decoded->operands()) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
    const ZydisDecodedOperandMem& memory = operand.mem;
    if (memory.type == ZYDIS_MEMOP_TYPE_VSIB) return Touch{std::nullopt, access(is_written(operand))};
    const Address address = value(memory.base) + value(memory.index) * memory.scale + memory.disp.value;
    if (!is_canonical(address)) return Touch{address, access(is_written(operand))};
  }
  return std::nullopt;
}

bool InterruptedThread::skip_instruction() {
  const auto decoded = decode(instruction());
  if (!decoded || decoded->instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) return false;
  greg_t* registers = context_.uc_mcontext.gregs;
  // With its old value the register could keep a loop along a linked list going for ever.
  const ZydisDecodedOperand& target = decoded->all_operands[0];
  if (target.type == ZYDIS_OPERAND_TYPE_REGISTER && target.actions == ZYDIS_OPERAND_ACTION_WRITE) {
    if (const auto index = index_in_context(target.reg.value); index && *index != REG_RSP)
      registers[*index] = 0;
  }
  // An atomic update is tried until it succeeds.
  if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_CMPXCHG) registers[REG_EFL] |= zero_flag;
  registers[REG_RIP] += decoded->instruction.length;
  return true;
}

bool InterruptedThread::start_single_step() {
  const bool was_blocked = sigismember(&context_.uc_sigmask, SIGTRAP) == 1;
  sigdelset(&context_.uc_sigmask, SIGTRAP);
  context_.uc_mcontext.gregs[REG_EFL] |= trap_flag;
  return was_blocked;
}

void InterruptedThread::end_single_step(bool was_blocked) {
  if (was_blocked) sigaddset(&context_.uc_sigmask, SIGTRAP);
  context_.uc_mcontext.gregs[REG_EFL] &= ~trap_flag;
}

}  // namespace zemem::sim
