// Where each version of CPython keeps what a stack needs: byte offsets in its structures on a 64-bit
// machine, as offsetof gives them with that version's internal headers. They are fixed from a version's
// first release candidate on.
#pragma once

#include <array>
#include <cstdint>

namespace zemem {

// How a Python frame is tied to the C stack.
enum class PythonFrames : std::uint8_t {
  objects,       // 3.10: each frame is an object, and has a CFrame on the C stack
  entry_flags,   // 3.11: frames come in runs, each with a CFrame; the outermost frame of a run has is_entry
  entry_frames,  // since 3.12: each run ends with a frame without code, which lies on the C stack
};

struct PythonLayout {
  unsigned minor_version;
  bool is_free_threaded;
  PythonFrames frames;

  struct Thread {
    std::uint16_t frame;   // the innermost frame; 0 in versions that keep it in the innermost CFrame
    std::uint16_t cframe;  // 0 in versions with no CFrames
    std::uint16_t cframe_frame;
    std::uint16_t cframe_previous;
  } thread;

  struct Frame {
    std::uint16_t previous;
    std::uint16_t code;
    std::uint16_t instruction;  // a pointer, but an index in 3.10
    std::uint16_t owner;
    std::uint16_t is_entry;
    std::uint16_t bytecode_copy;  // which of the code's copies this thread runs; 0 where there is only one
  } frame;

  struct Code {
    std::uint16_t first_line;
    std::uint16_t file;
    std::uint16_t name;
    std::uint16_t line_table;
    std::uint16_t first_traceable;  // a frame before this instruction has not started yet
    std::uint16_t bytecode;
    std::uint16_t bytecode_copies;
  } code;

  struct Text {
    std::uint16_t ascii_letters;
    std::uint16_t wide_letters;
    std::uint8_t kind_bit;  // in its state, where its width (3 bits), "compact" and "ascii" start
  } text;

  struct Interpreter {
    std::uint16_t first_thread;
    std::uint16_t thread_count;  // the number of running threads that Python code has started
  } interpreter;

  // The size of PyObject, which ends with the pointer to the type. A length comes right after it.
  constexpr unsigned header() const { return is_free_threaded ? 32 : 16; }
};

// clang-format off
inline constexpr std::array<PythonLayout, 9> python_layouts{{
    {10, false, PythonFrames::objects,      {24, 48, 0, 8}, {24, 32, 96, 0, 0, 0},   {40, 104, 112, 120, 0, 0, 0},       {48, 72, 2}, {8, 896}},
    {11, false, PythonFrames::entry_flags,  {0, 56, 8, 16}, {48, 32, 56, 69, 68, 0}, {72, 112, 128, 136, 168, 184, 0},   {48, 72, 2}, {16, 24}},
    {12, false, PythonFrames::entry_frames, {0, 56, 0, 8},  {8, 0, 56, 70, 0, 0},    {68, 112, 128, 136, 176, 192, 0},   {40, 56, 2}, {72, 80}},
    {13, false, PythonFrames::entry_frames, {72, 0, 0, 0},  {8, 0, 56, 70, 0, 0},    {68, 112, 128, 136, 184, 200, 0},   {40, 56, 2}, {7344, 7360}},
    {13, true,  PythonFrames::entry_frames, {72, 0, 0, 0},  {8, 0, 56, 70, 0, 0},    {84, 128, 144, 152, 200, 216, 0},   {56, 72, 2}, {7344, 7360}},
    {14, false, PythonFrames::entry_frames, {72, 0, 0, 0},  {8, 0, 56, 74, 0, 0},    {68, 112, 128, 136, 192, 208, 0},   {40, 56, 2}, {7344, 7368}},
    {14, true,  PythonFrames::entry_frames, {72, 0, 0, 0},  {8, 0, 56, 78, 0, 72},   {84, 128, 144, 152, 208, 232, 224}, {56, 72, 8}, {7344, 7368}},
    {15, false, PythonFrames::entry_frames, {72, 0, 0, 0},  {8, 0, 56, 74, 0, 0},    {68, 112, 128, 136, 192, 208, 0},   {40, 56, 2}, {7336, 7360}},
    {15, true,  PythonFrames::entry_frames, {72, 0, 0, 0},  {8, 0, 56, 78, 0, 72},   {84, 128, 144, 152, 208, 232, 224}, {56, 72, 8}, {7336, 7360}},
}};
// clang-format on

}  // namespace zemem
