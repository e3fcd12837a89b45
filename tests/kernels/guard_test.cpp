// Planted bugs in kernels, on both engines. They are in sycl/bugs.cpp and opencl/bugs.cl. A run goes on after
// a fault, so one run has all of a file's bugs.
#include <chrono>
#include <csignal>
#include <sstream>

#include "kernels/module.hpp"

namespace zemem::test {
namespace {

struct Bug {
  std::string name;
  std::string id;
  // A # stands for an offset that is a matter of chance: where several work groups stray onto one page, the
  // page may be open for one of them while another passes.
  std::string says;
  std::string label = "at";  // of the stack that has the marked line
};

const std::string past_end = " past the end of a 4000-byte device block on device 0\n";

const std::vector<Bug> sycl_bugs{
    {"read_past_end", "out-of-bounds", "kernel read_past_end::lambda reads 0 bytes" + past_end},
    {"write_past_end", "out-of-bounds", "writes 0 bytes" + past_end},
    {"shared_block", "out-of-bounds", "reads 0 bytes past the end of a 8000-byte shared block"},
    {"host_block", "out-of-bounds", "writes 0 bytes past the end of a 4096-byte host block\n"},
    {"far_past_end", "out-of-bounds", "writes 65536 bytes past the end of a 16000-byte"},
    {"very_far_past_end", "wild-access", "8589933592 bytes past the end of a 1000-byte"},
    {"million_items", "out-of-bounds", "writes # bytes" + past_end},
    {"rounded_up_range", "out-of-bounds", "writes 0 bytes" + past_end},
    {"bytes_for_elements", "out-of-bounds", "writes # bytes" + past_end},
    {"swapped_dimensions", "out-of-bounds", "writes # bytes past the end of a 16000-byte"},
    {"gathered_index", "out-of-bounds", "reads 12 bytes" + past_end},
    {"atomic_bin", "out-of-bounds", "writes 0 bytes past the end of a 1024-byte"},
    {"vector_load", "out-of-bounds", "reads 0 bytes" + past_end},
    {"struct_copy", "out-of-bounds", "writes 0 bytes past the end of a 2560-byte"},
    {"in_a_helper", "out-of-bounds", "from in_a_helper::lambda (bugs.cpp:"},
    {"named_functor", "out-of-bounds", "kernel Scale writes"},
    {"in_a_reduction", "out-of-bounds", "kernel in_a_reduction::lambda reads"},
    {"after_a_barrier", "out-of-bounds", "writes 0 bytes past the end of a 4096-byte"},
    {"two_lines", "out-of-bounds", "reads 0 bytes" + past_end},
    {"two_lines, the second", "out-of-bounds", "writes 8 bytes" + past_end},
    {"buffer_read", "out-of-bounds", "kernel buffer_read::Shift reads"},
    {"buffer_write", "out-of-bounds", "writes # bytes past the end of a 4800-byte"},
    {"pointer_in_memory", "out-of-bounds", "writes 0 bytes" + past_end},
    {"read_after_free", "use-after-free", "reads at offset # of a freed 4000-byte device block"},
    {"write_after_free", "use-after-free", "writes at offset 40 of a freed 4000-byte shared block"},
    {"large_block_after_free", "use-after-free", "writes at offset 67108864 of a freed"},
    {"dangling_link", "use-after-free", "reads at offset 16 of a freed 24-byte"},
    {"null_argument", "wild-access", "reads through a null pointer, at address 0x0"},
    {"null_link", "wild-access", "writes through a null pointer, at address 0x10"},
    {"garbage_pointer", "wild-access", "reads at 0xabababababababab, which is in no block"},
    {"malloc_pointer", "wild-access", "gets ordinary host memory", "launched at"},
    {"malloc_pointer, the second", "wild-access", "gets ordinary host memory", "launched at"},
    {"host_reads_past_end", "out-of-bounds", "the host reads 0 bytes past the end of a 4000-byte shared"},
    {"host_writes_after_free", "use-after-free", "the host writes at offset 12 of a freed 4000-byte host"},
    {"write_before_start", "overrun", "4 bytes before the start", "allocated at"},
    {"write_into_slack", "overrun", "right after the end", "allocated at"},
};

const std::vector<Bug> opencl_bugs{
    {"read_past_end", "out-of-bounds", "kernel read_past_end reads 0 bytes" + past_end},
    {"write_past_end", "out-of-bounds", "writes 0 bytes" + past_end},
    {"far_past_end", "out-of-bounds", "writes 6# bytes" + past_end},
    {"vector_store", "out-of-bounds", "writes 0 bytes" + past_end},
    {"atomic_past_end", "out-of-bounds", "writes 0 bytes" + past_end},
    {"read_after_free", "use-after-free", "reads at offset # of a freed 4000-byte device block"},
    {"null_write", "wild-access", "writes through a null pointer"},
    {"null_list", "wild-access", "reads through a null pointer, at address 0x8"},
};

// "bugs.cpp:70)", as a frame ends.
std::string marked_line(const std::string& path, const std::string& name) {
  std::istringstream source(read_file(ZEMEM_KERNEL_SOURCES "/" + path));
  std::string line;
  for (int number = 1; std::getline(source, line); ++number) {
    if (line.ends_with("// BUG " + name))
      return path.substr(path.find('/') + 1) + ':' + std::to_string(number) + ')';
  }
  throw std::runtime_error("no line is marked for " + name);
}

bool says(const Finding& finding, const std::string& pattern) {
  const std::size_t mark = pattern.find('#');
  const std::size_t start = finding.text.find(pattern.substr(0, mark));
  if (mark == std::string::npos || start == std::string::npos) return start != std::string::npos;
  const std::size_t after_number = finding.text.find_first_not_of("0123456789", start + mark);
  return finding.text.substr(after_number).starts_with(pattern.substr(mark + 1));
}

// Each bug gives one error, and nothing else gives any.
void expect_found(const Outcome& run, const std::string& path, const std::vector<Bug>& bugs) {
  std::vector<Finding> errors = run.findings();
  std::erase_if(errors, [](const Finding& finding) { return finding.severity != "error"; });
  EXPECT_EQ(errors.size(), bugs.size()) << run;
  for (const Bug& bug : bugs) {
    const std::string line = marked_line(path, bug.name);
    const auto found = std::ranges::find_if(
        errors, [&](const Finding& finding) { return finding.stack_has(bug.label, line); });
    if (found == errors.end()) {
      ADD_FAILURE() << bug.name << " is not named at " << line << '\n' << run;
      continue;
    }
    EXPECT_EQ(found->id, bug.id) << *found;
    EXPECT_TRUE(says(*found, bug.says)) << bug.says << "\nis not in\n" << *found;
    EXPECT_FALSE(found->has("_ZTS") || found->has("typeinfo")) << *found;
    EXPECT_EQ(found->has("\n  launched at "), found->has("]: kernel ")) << *found;
    EXPECT_EQ(found->has("\n  freed at "), bug.id == "use-after-free") << *found;
    EXPECT_TRUE(bug.id == "wild-access" || found->has("\n  allocated at ")) << *found;
  }
}

Outcome run_bugs(const std::vector<Bug>& bugs, Options options, Adapter adapter) {
  Words scenarios{"sound"};
  for (const Bug& bug : bugs) {
    if (!contains(bug.name, ",")) scenarios.push_back(bug.name);
  }
  options.flags.insert(options.flags.end(), {"--check=full", "--error-exitcode=9"});
  options.status = 9;
  Outcome run = run_sycl("bugs", scenarios, options, adapter);
  EXPECT_HAS(run.out, "sound: 2485 2\n");
  expect_found(run, "sycl/bugs.cpp", bugs);
  return run;
}

class SyclBugs : public testing::TestWithParam<Adapter> {
  void SetUp() override { NEEDS(Engine::intel); }
};
INSTANTIATE_TEST_SUITE_P(With, SyclBugs, testing::Values(Adapter::v1, Adapter::v2), by_name);

TEST_P(SyclBugs, AreEachNamedAtTheirLineInOneRun) { run_bugs(sycl_bugs, {}, GetParam()); }

TEST(SyclBugsOnPocl, AreNamedAtTheirLines) {
  NEEDS(Engine::intel);
  NEEDS(Engine::pocl);
  const std::set<std::string> chosen{"read_past_end", "buffer_write", "dangling_link"};
  std::vector<Bug> bugs = sycl_bugs;
  std::erase_if(bugs, [&](const Bug& bug) { return !chosen.contains(bug.name); });
  run_bugs(bugs, on(Engine::pocl), Adapter::v2);
}

TEST(GuardBefore, CatchesAReadBeforeTheStart) {
  NEEDS(Engine::intel);
  run_bugs({{"read_before_start", "out-of-bounds", "reads 4 bytes before the start of a 4000-byte"}},
           {.flags = {"--guard=before"}}, Adapter::v2);
}

class OpenClBugs : public testing::TestWithParam<Engine> {
  void SetUp() override { NEEDS(GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(On, OpenClBugs, testing::Values(Engine::intel, Engine::pocl), by_name);

void launch_over_array(Gpu& gpu, ze_module_handle_t module, const std::string& name) {
  const OnDevice data(gpu, std::vector<int>(1000));
  const OnDevice other(gpu, std::vector<int>(1000));
  void* second = name == "null_write" ? nullptr : other.pointer;
  if (name == "read_after_free") gpu.free(second = gpu.allocate(Kind::device, 4000));
  auto* kernel = with_arguments(gpu.new_kernel(name.c_str(), module), data.pointer, second);
  REQUIRE_ZE(zeKernelSetGroupSize(kernel, 40, 1, 1));
  launch(gpu, kernel, {25, 1, 1});
}

TEST_P(OpenClBugs, AreEachNamedAtTheirLineInOneRun) {
  const Outcome run = in_child(on(GetParam(), {.flags = {"--check=full"}}), [] {
    Gpu gpu;
    auto* module = gpu.new_module("", spirv_of("bugs"));
    // As a test framework or Python's faulthandler does, after Level Zero has started.
    std::signal(SIGSEGV, [](int /*number*/) { _exit(70); });
    for (const Bug& bug : opencl_bugs) launch_over_array(gpu, module, bug.name);
  });
  expect_found(run, "opencl/bugs.cl", opencl_bugs);
}

TEST_P(OpenClBugs, WithoutLinesNameTheKernelAndAdviseTheFlag) {
  const Outcome run = in_child(on(GetParam(), {.flags = {"--check=full"}}), [] {
    Gpu gpu;
    auto* module = gpu.new_module("", spirv_of("no_lines"));
    for (int repeat = 0; repeat < 3; ++repeat) MARKED("launch", launch_over_array(gpu, module, "shift"));
  });
  EXPECT_EQ(run.ids(), Words{"out-of-bounds"}) << run;
  EXPECT_HAS(run.err, "kernel shift reads 0 bytes" + past_end + "  launched at ");
  EXPECT_HAS(run.err, "Compile the kernel with -g");
  EXPECT_HAS(run.err, "out-of-bounds was found 3 times");
  EXPECT_STACK(run, "out-of-bounds", "launched at", "launch");
}

TEST(KernelFault, IsSuppressedReportedAndAbortsLikeAnyError) {
  NEEDS(Engine::intel);
  const auto body = [] {
    Gpu gpu;
    launch_over_array(gpu, gpu.new_module("", spirv_of("no_lines")), "shift");
  };
  const std::string rules = scratch("rules");
  write_file(rules, "out-of-bounds:shift\n");
  EXPECT_SILENT(in_child(
      on(Engine::intel, {.flags = {"--check=full", "--error-exitcode=3", "--suppressions=" + rules}}), body));
  const std::string report = scratch("report.json");
  in_child(on(Engine::intel,
              {.flags = {"--check=full", "--abort-on-error", "--report=" + report}, .status = 128 + SIGABRT}),
           body);
  EXPECT_HAS(read_file(report), "kernel shift reads 0 bytes");
}

TEST(KernelFault, IsNamedWhileTheKernelIsStillRunning) {
  NEEDS(Engine::intel);
  const std::string log = scratch("log");
  in_child(on(Engine::intel, {.flags = {"--check=full", "--log-file=" + log}}), [&] {
    Gpu gpu;
    const OnDevice data(gpu, std::vector<int>(1000));
    auto* flag = new (gpu.allocate(Kind::host, sizeof(int))) std::atomic<int>(0);
    std::thread reader([&] {
      while (!contains(read_file(log), "out-of-bounds"))
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
      *flag = 1;
    });
    launch(gpu, with_arguments(gpu.new_kernel("waits_after_fault", gpu.new_module("", spirv_of("bugs"))),
                               data.pointer, flag));
    reader.join();
    gpu.free(flag);
  });
  EXPECT_HAS(read_file(log), marked_line("opencl/bugs.cl", "waits_after_fault"));
}

}  // namespace
}  // namespace zemem::test
