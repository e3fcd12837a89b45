// Planted bugs in kernels, on both engines. They are in sycl/bugs.cpp, sycl/field.cpp and opencl/bugs.cl.
// A run goes on after a finding, so one run has all of a file's bugs.
#include <chrono>
#include <csignal>
#include <sstream>

#include "kernels/module.hpp"

namespace zemem::test {
namespace {

struct Bug {
  std::string name;
  std::string id;
  std::string says;  // a # stands for any number
};

const std::string at_end = " at offset 4000 of a 4000-byte device block on device 0";

const std::vector<Bug> sycl_bugs{
    {"read_past_end", "out-of-bounds",
     "kernel read_past_end::lambda reads 4 bytes" + at_end + ", in work item 999\n"},
    {"write_past_end", "out-of-bounds", "writes 4 bytes" + at_end + ", in work item 1000\n"},
    {"shared_block", "out-of-bounds", "reads 8 bytes at offset 8000 of a 8000-byte shared block"},
    {"host_block", "out-of-bounds", "writes 1 byte at offset 4096 of a 4096-byte host block,"},
    {"far_past_end", "out-of-bounds", "writes 1 byte at offset 81536 of a 16000-byte"},
    {"very_far_past_end", "out-of-bounds", "at offset 8589934592 of a 1000-byte"},
    {"million_items", "out-of-bounds", "writes 4 bytes" + at_end},
    {"rounded_up_range", "out-of-bounds", "writes 4 bytes" + at_end},
    {"bytes_for_elements", "out-of-bounds", "writes 8 bytes" + at_end},
    {"swapped_dimensions", "out-of-bounds",
     "offset 16000 of a 16000-byte device block on device 0, in work item x=0 y=40\n"},
    {"gathered_index", "out-of-bounds",
     "reads 4 bytes at offset 4012 of a 4000-byte device block on device 0, in work item 500\n"},
    {"atomic_bin", "out-of-bounds", "writes 4 bytes at offset 1024 of a 1024-byte"},
    {"vector_load", "out-of-bounds", "reads # bytes" + at_end},
    {"struct_copy", "out-of-bounds", "writes 256 bytes at offset 2560 of a 2560-byte"},
    {"in_a_helper", "out-of-bounds", "from in_a_helper::lambda (bugs.cpp:"},
    {"named_functor", "out-of-bounds", "kernel Scale writes"},
    {"in_a_reduction", "out-of-bounds", "kernel in_a_reduction::lambda reads"},
    {"after_a_barrier", "out-of-bounds", "writes 4 bytes at offset 4096 of a 4096-byte"},
    {"two_lines", "out-of-bounds", "reads 4 bytes" + at_end},
    {"two_lines, the second", "out-of-bounds", "writes 4 bytes at offset 4008 of"},
    {"buffer_read", "out-of-bounds", "kernel buffer_read::Shift reads"},
    {"buffer_write", "out-of-bounds", "writes 4 bytes at offset 4800 of a 4800-byte"},
    {"pointer_in_memory", "out-of-bounds", "writes 4 bytes" + at_end},
    {"read_after_free", "use-after-free", "reads 4 bytes at offset # of a freed 4000-byte device block"},
    {"write_after_free", "use-after-free", "writes 4 bytes at offset 40 of a freed 4000-byte shared block"},
    {"large_block_after_free", "use-after-free", "writes 1 byte at offset 67108864 of a freed"},
    {"dangling_link", "use-after-free", "reads 4 bytes at offset 16 of a freed 24-byte"},
    {"null_argument", "wild-access", "reads 4 bytes through a null pointer, at address 0x"},
    {"null_link", "wild-access", "writes 4 bytes through a null pointer, at address 0x10"},
    {"garbage_pointer", "wild-access", "reads 4 bytes at 0xabababababababab, which is in no block"},
    {"malloc_pointer", "wild-access", "writes 4 bytes of ordinary host memory"},
    {"malloc_pointer_in_memory", "wild-access", "writes 4 bytes of ordinary host memory"},
    {"host_reads_past_end", "out-of-bounds", "the host reads 0 bytes past the end of a 4000-byte shared"},
    {"host_writes_after_free", "use-after-free", "the host writes at offset 12 of a freed 4000-byte host"},
    {"write_before_start", "out-of-bounds", "writes 4 bytes at offset -4 of a 4000-byte"},
    {"write_into_slack", "out-of-bounds", "writes 4 bytes at offset 4004 of a 4004-byte"},
    {"into_another_block", "out-of-bounds", " of a 4000-byte device block"},
    {"read_before_start", "out-of-bounds", "reads 4 bytes at offset -4 of a 4000-byte"},
    {"read_from_slack", "out-of-bounds", "reads 4 bytes at offset 4004 of a 4004-byte"},
    {"local_memory", "out-of-bounds", "a 256-byte array in local memory, in work item 63\n"},
    {"group_local_array", "out-of-bounds", "a 256-byte array in local memory, in work item 0\n"},
    {"constant_table", "out-of-bounds", "a 20-byte variable of the module"},
    {"private_array", "out-of-bounds", "a 32-byte variable in private memory"},
};

const std::vector<Bug> field_bugs{
    {"short_buffer", "out-of-bounds", "reads 4 bytes at offset 48 of a 48-byte"},
    {"short_buffer, the write", "out-of-bounds", "writes 4 bytes at offset 48 of a 48-byte"},
    {"next_of_ten", "out-of-bounds",
     "reads 4 bytes at offset 40 of a 40-byte device block on device 0, in work item 9\n"},
    {"previous", "out-of-bounds", "reads 4 bytes at offset -4 of a 40-byte"},
    {"merge_past_tile", "out-of-bounds", "a 256-byte array in local memory, in work item 63\n"},
    {"unsigned_below_zero", "out-of-bounds",
     "local memory, in work item 0\n  That looks like a 32-bit overflow: without it, the offset would be "
     "-4.\n"},
    {"too_many_rows", "out-of-bounds", "a 16384-byte variable in private memory"},
    {"odd_rows", "misaligned",
     "bytes at offset 532 of a 2112-byte device block on device 0, in work item 1\n"},
    {"captured_iterator", "wild-access", "reads 4 bytes of ordinary host memory"},
    {"carved_tensors", "out-of-bounds",
     "reads 4 bytes at offset 80 of the 80-byte block \"scores\", in work item 1\n"},
};

const std::vector<Bug> opencl_bugs{
    {"read_past_end", "out-of-bounds", "kernel read_past_end reads 4 bytes" + at_end},
    {"write_past_end", "out-of-bounds", "writes 4 bytes" + at_end},
    {"far_past_end", "out-of-bounds", "writes 4 bytes at offset 69536 of"},
    {"vector_store", "out-of-bounds", "writes 16 bytes at offset 3992 of"},
    {"atomic_past_end", "out-of-bounds", "writes 4 bytes" + at_end},
    {"read_after_free", "use-after-free", "reads 4 bytes at offset # of a freed 4000-byte device block"},
    {"null_write", "wild-access", "writes 4 bytes through a null pointer"},
    {"null_list", "wild-access", "reads 8 bytes through a null pointer, at address 0x8"},
};

bool says(const Finding& finding, const std::string& pattern) {
  const std::size_t mark = pattern.find('#');
  const std::size_t start = finding.text.find(pattern.substr(0, mark));
  if (mark == std::string::npos || start == std::string::npos) return start != std::string::npos;
  const std::size_t after_number = finding.text.find_first_not_of("0123456789", start + mark);
  return finding.text.substr(after_number).starts_with(pattern.substr(mark + 1));
}

// Each bug gives one error, and there are only this many others.
void expect_found(const Outcome& run, const std::string& path, const std::vector<Bug>& bugs,
                  std::size_t others = 0) {
  std::vector<Finding> errors = run.findings();
  std::erase_if(errors, [](const Finding& finding) { return finding.severity != "error"; });
  EXPECT_EQ(errors.size(), bugs.size() + others) << run;
  EXPECT_FALSE(run.says(":0)") || run.says("not fully checked")) << run;
  for (const Bug& bug : bugs) {
    const std::string line = marked_line(path, bug.name);
    const auto found =
        std::ranges::find_if(errors, [&](const Finding& finding) { return finding.stack_has("at", line); });
    if (found == errors.end()) {
      ADD_FAILURE() << bug.name << " is not named at " << line << '\n' << run;
      continue;
    }
    EXPECT_EQ(found->id, bug.id) << *found;
    EXPECT_TRUE(says(*found, bug.says)) << bug.says << "\nis not in\n" << *found;
    EXPECT_FALSE(found->has("_ZTS") || found->has("typeinfo")) << *found;
    EXPECT_EQ(found->has("\n  launched at "), found->has("]: kernel ")) << *found;
    EXPECT_EQ(found->has("\n  freed at "), bug.id == "use-after-free") << *found;
    const bool is_in_block = bug.id != "wild-access" && contains(found->line_with("]: "), " block");
    EXPECT_EQ(found->has("\n  allocated at "), is_in_block) << *found;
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

class FieldCases : public testing::TestWithParam<SyclRun> {};
INSTANTIATE_TEST_SUITE_P(With, FieldCases, testing::ValuesIn(pairwise_runs("field")), by_name);

TEST_P(FieldCases, AreNamedAtTheirLinesAndTheirCorrectedTwinsAreSilent) {
  const auto& [program, engine, adapter] = GetParam();
  NEEDS(Engine::intel);
  NEEDS(engine);
  Words scenarios;
  for (const char* half : {"corrected", "planted"}) {
    scenarios.emplace_back(half);
    for (const Bug& bug : field_bugs) {
      if (!contains(bug.name, ",")) scenarios.push_back(bug.name);
    }
    // This shares its line with next_of_ten.
    scenarios.emplace_back("next_of_many");
  }
  const Outcome run = run_sycl(program, scenarios, on(engine, {.flags = {"--check=full"}}), adapter);
  EXPECT_TRUE(run.err.starts_with("the planted bugs follow\n")) << run;
  EXPECT_TRUE(run.out.starts_with(
      "short_buffer: 336\nnext_of_ten: 54\nprevious: 36\nmerge_past_tile: 2079\n"
      "unsigned_below_zero: 1953\ntoo_many_rows: 133376\nodd_rows: 3256\ncaptured_iterator: 240\n"
      "carved_tensors: 2141\nnext_of_many: 501500\n"))
      << run;
  expect_found(run, "sycl/field.cpp", field_bugs, 1);
  EXPECT_HAS(run.err,
             "reads 4 bytes at offset 4004 of a 4004-byte device block on device 0, in work item 1000\n");
}

// The scenarios are in sycl/sound.hpp.
TEST_P(FieldCases, HaveSoundNeighboursThatAreSilent) {
  const auto& [program, engine, adapter] = GetParam();
  NEEDS(Engine::intel);
  NEEDS(engine);
  const Outcome run = run_sycl(program,
                               {"copied_cursor", "biased_tiles", "far_biased", "address_spaces",
                                "asynchronous_copy", "large_private_array", "stored_constant"},
                               on(engine, {.flags = {"--check=full"}}), adapter);
  EXPECT_SILENT(run);
  EXPECT_EQ(run.out,
            "copied_cursor: 120\nbiased_tiles: 32\nfar_biased: 6\naddress_spaces: 21\nasynchronous_copy: 20\n"
            "large_private_array: 512\nstored_constant: 10\n");
  const Outcome failed =
      run_sycl(program, {"failed_assertion"}, on(engine, {.status = 128 + SIGABRT}), adapter);
  EXPECT_HAS(failed.err, "global id: [1,0,0] Assertion `item.get_local_id(0) == 0` failed.");
}

TEST(CheckCommand, NamesAKernelsLineInItsSarifFileAndInASuppressionThatWorks) {
  NEEDS(Engine::intel);
  const std::string sarif = scratch("findings.sarif");
  const std::string rules = scratch("rules");
  const auto check = [&](const std::string& flag) {
    return run_program(
        {zemem_command(), "check", "--simulate", flag, "--", test_file("sycl/field-O2"), "odd_rows"},
        on(Engine::intel).env);
  };
  const Outcome failed = check("--sarif=" + sarif);
  EXPECT_EQ(failed.status, 1) << failed;
  const std::string line = marked_line("sycl/field.cpp", "odd_rows");
  const std::string rule = "misaligned:odd_rows::lambda (" + line;
  EXPECT_HAS(failed.err, "to suppress: " + rule);
  std::string text = read_file(sarif);
  std::erase(text, ' ');
  EXPECT_HAS(text, R"("ruleId":"misaligned")");
  EXPECT_HAS(text, R"("startLine":)" + std::to_string(std::stoi(line.substr(line.find(':') + 1))));
  write_file(rules, rule);
  const Outcome passed = check("--suppressions=" + rules);
  EXPECT_EQ(passed.status, 0) << passed;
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
  EXPECT_HAS(run.err, "kernel shift reads 4 bytes" + at_end + ", in work item 999\n  launched at ");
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
  EXPECT_HAS(read_file(report), "kernel shift reads 4 bytes");
}

TEST_P(OpenClBugs, ARunawayIsNamedAndEndsTheRunWithItsReportWritten) {
  const std::string report = scratch("report.json");
  const Options options{.flags = {"--check=full", "--error-exitcode=9", "--report=" + report}, .status = 9};
  const Outcome run = in_child(on(GetParam(), options), [] {
    Gpu gpu;
    std::printf("buffered");
    launch_over_array(gpu, gpu.new_module("", spirv_of("bugs")), "endless_search");
  });
  expect_found(run, "opencl/bugs.cl", {{"endless_search", "out-of-bounds", "reads 4 bytes" + at_end}});
  EXPECT_HAS(run.err, "the program ends here");
  EXPECT_HAS(run.out, "buffered");
  EXPECT_HAS(read_file(report), "kernel endless_search reads");
}

TEST(UncheckedKernel, ComputesAndIsToldOfOnce) {
  NEEDS(Engine::intel);
  const Outcome run = in_child(on(Engine::intel, {.flags = {"--check=full"}}), [] {
    Gpu gpu;
    const OnDevice data(gpu, std::vector<int>(2));
    const OnDevice result(gpu, std::vector<int>(1));
    for (int repeat = 0; repeat < 2; ++repeat) {
      auto* kernel = gpu.new_kernel("count_calls", gpu.new_module("", spirv_of("deep_calls")));
      launch(gpu, with_arguments(kernel, data.pointer, result.pointer));
    }
    EXPECT_EQ(result.read(), std::vector{128});
  });
  EXPECT_TRUE(run.err.starts_with("zemem: Some kernels, such as count_calls, were not fully checked")) << run;
  EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run;
}

const Words guards_only{"--check=full", "--kernel-checks=off"};

TEST_P(OpenClBugs, UnderGuardsAloneNameTheLaunchAndGoOnUntilAPageCannotBeOpened) {
  const Outcome run = in_child(on(GetParam(), {.flags = guards_only, .status = 70}), [] {
    Gpu gpu;
    auto* module = gpu.new_module("", spirv_of("bugs"));
    // As a test framework or Python's faulthandler does, after Level Zero has started.
    std::signal(SIGSEGV, [](int /*number*/) { _exit(70); });
    for (const char* name : {"read_past_end", "write_past_end", "read_after_free", "null_write"})
      MARKED("launch", launch_over_array(gpu, module, name));
  });
  ASSERT_EQ(run.ids(),
            (Words{"out-of-bounds", "out-of-bounds", "stale-argument", "use-after-free", "wild-access"}))
      << run;
  EXPECT_HAS(run.err,
             "kernel read_past_end reads 0 bytes past the end of a 4000-byte device block on device 0\n  "
             "launched at ");
  EXPECT_HAS(run.err, "kernel write_past_end writes 0 bytes past the end");
  EXPECT_HAS(run.err, "kernel null_write writes through a null pointer");
  for (const char* id : {"out-of-bounds", "use-after-free", "wild-access"})
    EXPECT_STACK(run, id, "launched at", "launch");
}

TEST(KernelFault, UnderGuardsAloneIsNamedWhileTheKernelRunsAndIsToldFromTheHosts) {
  NEEDS(Engine::intel);
  const std::string log = scratch("log");
  in_child(on(Engine::intel, {.flags = {"--check=full", "--kernel-checks=off", "--log-file=" + log}}), [&] {
    Gpu gpu;
    const OnDevice data(gpu, std::vector<int>(1000));
    auto* flag = new (gpu.allocate(Kind::host, sizeof(int))) std::atomic<int>(0);
    std::thread reader([&] {
      while (!contains(read_file(log), "out-of-bounds"))
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
      static_cast<volatile char*>(static_cast<void*>(flag))[16] = 1;
      *flag = 1;
    });
    launch(gpu, with_arguments(gpu.new_kernel("waits_after_fault", gpu.new_module("", spirv_of("bugs"))),
                               data.pointer, flag));
    reader.join();
    gpu.free(flag);
  });
  EXPECT_HAS(read_file(log), "kernel waits_after_fault writes 0 bytes past the end");
  EXPECT_HAS(read_file(log), "the host writes 12 bytes past the end of a 4-byte host block");
}

}  // namespace
}  // namespace zemem::test
