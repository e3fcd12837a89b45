#include "diagnostics/python_stacks.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstdio>

#include "diagnostics/python_code.hpp"
#include "support/text.hpp"

extern "C" void* __libc_stack_end;  // NOLINT(bugprone-reserved-identifier): the C library's name

namespace zemem {
namespace {

// Since 3.13, _PyRuntime starts with a block for debuggers.
constexpr Bytes is_free_threaded_offset = 16;
constexpr Bytes offset_of_finalizing_offset = 32;

// For a version such as "3.12.4" or "3.14.0rc1". An alpha or a beta may have any layout.
const PythonLayout* find_layout(const std::string& version, Address runtime) {
  unsigned minor = 0;
  if (sizeof(void*) != 8 || runtime == 0 || std::sscanf(version.c_str(), "3.%u.", &minor) != 1 ||
      version.find_first_of("ab") != std::string::npos) {
    return nullptr;
  }
  const bool is_free_threaded = minor >= 13 && MemoryPeeker({}).read(runtime + is_free_threaded_offset) != 0;
  const auto* layout = std::ranges::find_if(python_layouts, [&](const PythonLayout& known) {
    return known.minor_version == minor && known.is_free_threaded == is_free_threaded;
  });
  return layout == python_layouts.end() ? nullptr : layout;
}

// The offset of _PyRuntime._finalizing, which points to the state of the thread that is shutting Python down.
Bytes finalizing_offset(const PythonLayout& layout, Address runtime) {
  if (layout.minor_version >= 13) return MemoryPeeker({}).read(runtime + offset_of_finalizing_offset);
  return layout.minor_version == 10 ? 16 : 24;
}

// The range from this frame to the top of the thread's stack, or an empty one on a fiber. Except in the main
// thread, the C library puts the thread's own record at that top.
Range stack_in_use() {
  constexpr Bytes usual_stack_size = 8 * MiB;
  const Address here = address_of(__builtin_frame_address(0));
  for (const Address top : {Address{pthread_self()}, address_of(__libc_stack_end)}) {
    if (top - here < usual_stack_size) return {here, top - here};
  }
  return {};
}

struct RawFrame {
  Address code;
  Address instruction;
  std::uint32_t bytecode_copy;
};

// A thread's frames as the interpreter has them. Their places on the C stack go straight into the trace.
struct RawFrames {
  std::array<RawFrame, deepest_stack> frames;
  std::size_t size = 0;
  bool is_cut = false;
};

void copy_frames(const PythonLayout& layout, Address frame, Address cframe, MemoryPeeker& memory,
                 RawFrames& found, std::span<Address> stack_addresses) {
  constexpr std::uint8_t first_owner_without_code = 3;
  constexpr Address reference_tags = 3;
  constexpr std::size_t most_steps = 16 * deepest_stack;
  std::size_t placed = 0;
  const auto place_run_at = [&](Address address) {
    while (placed < found.size) stack_addresses[placed++] = address;
  };
  for (std::size_t steps = 0; frame != 0 && steps <= most_steps; ++steps) {
    // Reading the highest field first puts the other fields, and the frames below, in the peeker's window.
    const bool is_object = layout.frames == PythonFrames::objects;
    const std::uint8_t owner = is_object ? 0 : memory.read<std::uint8_t>(frame + layout.frame.owner);
    if (owner >= first_owner_without_code) {
      place_run_at(frame);
    } else if (found.size == deepest_stack) {
      // Frames that do not fit are followed only to the end of their run, which has the run's position on the
      // C stack.
      found.is_cut = true;
      if (placed == found.size) break;
    } else {
      found.frames[found.size++] = {
          .code = memory.read(frame + layout.frame.code) & ~reference_tags,
          .instruction = memory.read(frame + layout.frame.instruction),
          .bytecode_copy = layout.frame.bytecode_copy == 0
                               ? 0
                               : memory.read<std::uint32_t>(frame + layout.frame.bytecode_copy)};
    }
    if (is_object || (layout.frames == PythonFrames::entry_flags &&
                      memory.read<std::uint8_t>(frame + layout.frame.is_entry) != 0)) {
      place_run_at(cframe);
      cframe = memory.read(cframe + layout.thread.cframe_previous);
    }
    frame = memory.read(frame + layout.frame.previous);
  }
  found.is_cut |= frame != 0;
  // If the end of a run was not reached, its position is unknown, so it is placed right after the run that it
  // called.
  place_run_at(frame == 0 ? ~Address{0} : placed == 0 ? 0 : stack_addresses[placed - 1]);
}

}  // namespace

bool PythonStacks::adopt(const LoadedObject& object) {
  const auto state_of_this_thread =
      reinterpret_cast<void* (*)()>(object.find_symbol("PyGILState_GetThisThreadState"));
  const auto get_version = reinterpret_cast<const char* (*)()>(object.find_symbol("Py_GetVersion"));
  if (state_of_this_thread == nullptr || get_version == nullptr) return false;
  const std::string_view description = get_version();
  const std::string version(description.substr(0, description.find(' ')));
  if (const Interpreter* known = interpreter_;
      known != nullptr && known->state_of_this_thread == state_of_this_thread && known->version == version) {
    return true;
  }

  const Address runtime = object.find_symbol("_PyRuntime");
  Interpreter& interpreter = interpreters_.emplace_back();
  interpreter.version = version;
  interpreter.layout = find_layout(version, runtime);
  interpreter.state_of_this_thread = state_of_this_thread;
  interpreter.shutdown.find_functions(object);
  if (interpreter.layout != nullptr)
    interpreter.finalizing_thread_at = runtime + finalizing_offset(*interpreter.layout, runtime);
  if (!object.addresses.contains(interpreter.finalizing_thread_at)) give_up_on(interpreter);
  interpreter_ = &interpreter;
  return true;
}

void PythonStacks::give_up_on(Interpreter& interpreter) {
  if (interpreter.is_unknown.exchange(true)) return;
  log_.write(
      LogLevel::warn,
      "stacks have no Python frames: this build of Python {} is not one that zemem knows (CPython 3.{} "
      "to 3.{})",
      printable(interpreter.version), python_layouts.front().minor_version,
      python_layouts.back().minor_version);
}

LocationId PythonStacks::locate(const PythonCode& code, std::uint32_t instruction) {
  const std::uint64_t fingerprint = code.fingerprint(instruction);
  if (const std::uint64_t known = by_fingerprint_.find(fingerprint)) return static_cast<LocationId>(known);
  const LocationId location = locations_.intern(code.location(instruction));
  const LockGuard guard(lock_);
  by_fingerprint_.set(fingerprint, static_cast<std::uint64_t>(location));
  return location;
}

void PythonStacks::read(Trace& trace) {
  Interpreter& interpreter = *interpreter_.load();
  if (interpreter.is_unknown) return;
  const PythonLayout& layout = *interpreter.layout;
  const Address thread = address_of(interpreter.state_of_this_thread());
  if (thread == 0) return;

  // The thread that shuts Python down frees the states and frames of daemon threads without waiting for their
  // native calls, but it sets a flag first. So the frames are copied in a way that cannot fault, and are used
  // only if the flag is still clear afterwards. The code objects stay valid, because shutdown never releases
  // the references that those frames hold.
  MemoryPeeker memory(stack_in_use());
  const auto is_doomed = [&] {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const Address finalizing_thread = MemoryPeeker::read_directly(interpreter.finalizing_thread_at);
    return finalizing_thread != 0 && finalizing_thread != thread;
  };
  // The higher field first, so that one copy has both.
  const Address cframe = layout.thread.cframe == 0 ? 0 : memory.read(thread + layout.thread.cframe);
  const Address innermost = memory.read(layout.thread.frame != 0 ? thread + layout.thread.frame
                                                                 : cframe + layout.thread.cframe_frame);
  if (is_doomed()) return;
  // Frames that are objects also stay valid during shutdown. They are far apart, so copying each would be too
  // slow.
  if (layout.frames == PythonFrames::objects && interpreter.code_type != 0)
    memory.trust({4 * KiB, ~Address{0} - 4 * KiB});
  RawFrames raw;
  copy_frames(layout, innermost, cframe, memory, raw, trace.stack_addresses);
  if (raw.size == 0 || is_doomed()) return;

  if (interpreter.code_type == 0) {
    const PythonCode first(layout, raw.frames[0].code);
    if (!first.fits_layout(memory)) return give_up_on(interpreter);
    interpreter.code_type = first.type();
  }
  interpreter.shutdown.watch(layout);
  for (std::size_t depth = 0; depth < raw.size; ++depth) {
    const RawFrame& frame = raw.frames[depth];
    const PythonCode code(layout, frame.code);
    if (frame.code == 0 || code.type() != interpreter.code_type) continue;
    if (const auto instruction = code.instruction_number(frame.instruction, frame.bytecode_copy))
      trace.add(locate(code, *instruction), trace.stack_addresses[depth]);
  }
  trace.is_cut = raw.is_cut;
}

}  // namespace zemem
