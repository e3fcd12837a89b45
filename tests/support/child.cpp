#include "support/child.hpp"

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <sstream>

namespace zemem::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* call_variable = "E2E_CHILD_CALL";
constexpr const char* folder_variable = "E2E_CHILD_FOLDER";

// Never destroyed: a child's static destructors use it.
struct CurrentTest {
  std::string folder;
  int calls = 0;        // of in_child and run_program, so far
  int child_call = -1;  // in a child, the call whose body it is to run
  bool in_body = false;
};

CurrentTest& current() {
  static auto* const test = new CurrentTest;
  return *test;
}

std::string call_file(int call, const char* part) { return scratch("." + std::to_string(call) + part); }

class ChildListener : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!current().in_body || result.passed()) return;
    std::ostringstream text;
    text << result;
    append_to_file(call_file(current().child_call, ".failures"), text.str());
  }
};

class ParentListener : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    if (!current().folder.empty()) fs::remove_all(current().folder);
    current() = {};
  }
};

// The parent runs the program and keeps its outcome, which later children read.
Outcome run_or_recall(const Words& argv, const Environment& environment) {
  const int call = current().calls++;
  Outcome outcome;
  if (current().child_call < 0) {
    outcome = spawn(argv, environment);
    EXPECT_FALSE(outcome.timed_out) << "it hung, and was ended\n" << outcome;
    write_file(call_file(call, ".status"), std::to_string(outcome.status));
    write_file(call_file(call, ".out"), outcome.out);
    write_file(call_file(call, ".err"), outcome.err);
  } else {
    outcome.status = std::stoi(read_file(call_file(call, ".status")));
    outcome.out = read_file(call_file(call, ".out"));
    outcome.err = read_file(call_file(call, ".err"));
  }
  outcome.marks = read_file(call_file(call, ".marks"));
  return outcome;
}

std::string simulator_copies(int count) {
  const std::string original = installed("lib/zemem/libzemem_simulator.so");
  std::string list = original;
  for (int number = 1; number < count; ++number) {
    const std::string copy = scratch("libsimulator" + std::to_string(number) + ".so");
    fs::copy_file(original, copy, fs::copy_options::skip_existing);
    list += ',' + copy;
  }
  return list;
}

[[noreturn]] void run_body(const std::function<void()>& body) {
  current().in_body = true;
  write_file(call_file(current().child_call, ".failures"), "");
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  std::exit(0);
}

}  // namespace

Outcome run_program(const Words& argv, const Environment& environment) {
  return current().in_body ? spawn(argv, environment) : run_or_recall(argv, environment);
}

Outcome run_under_zemem(const Options& options, const Words& argv) {
  Environment late = options.late_env;
  if (options.drivers > 1) late["ZE_ENABLE_ALT_DRIVERS"] = simulator_copies(options.drivers);
  Environment early = options.env;
  // Intel's driver leaks, and its compiler deletes objects as the wrong type.
  if (options.model != "host") early.emplace("ASAN_OPTIONS", "detect_leaks=0:new_delete_type_mismatch=0");
  // GCC 12's ThreadSanitizer now and then dies when it guesses the size of an opened library's TLS block.
  early.emplace("TSAN_OPTIONS", "intercept_tls_get_addr=0 atexit_sleep_ms=100");

  Words words{zemem_command(), "run", "--simulate=" + options.model};
  words.insert(words.end(), options.flags.begin(), options.flags.end());
  words.emplace_back("--");
  if (!options.layer || !late.empty()) words.emplace_back("env");
  if (!options.layer) words.emplace_back("-uZE_ENABLE_LAYERS");
  for (const auto& [name, value] : late) words.push_back(std::string(name).append("=").append(value));
  words.insert(words.end(), argv.begin(), argv.end());

  Outcome outcome = run_program(words, early);
  if (options.status != any_status) {
    EXPECT_EQ(outcome.status, options.status) << outcome;
  }
  return outcome;
}

Outcome in_child(const Options& options, const std::function<void()>& body) {
  const int call = current().calls;
  if (current().in_body) throw std::logic_error("in_child does not nest");
  if (call == current().child_call) run_body(body);

  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  Options own = options;
  own.env[call_variable] = std::to_string(call);
  own.env[folder_variable] = scratch("");
  const std::string filter = std::string("--gtest_filter=") + test.test_suite_name() + "." + test.name();
  Outcome outcome = run_under_zemem(own, {fs::read_symlink("/proc/self/exe"), filter});

  const std::string failures = call_file(call, ".failures");
  if (!fs::exists(failures)) {
    ADD_FAILURE() << "the child did not reach its body\n" << outcome;
  } else if (!fs::is_empty(failures)) {
    ADD_FAILURE() << "in the child (" << options.model << (options.layer ? "" : ", no layer") << "):\n"
                  << read_file(failures).substr(0, 4000) << outcome;
  }
  return outcome;
}

std::string zemem_command() {
  const char* chosen = std::getenv("ZEMEM_TESTED_COMMAND");
  return chosen != nullptr && *chosen != '\0' ? chosen : ZEMEM_BUILT_COMMAND;
}

std::string installed(const std::string& path) {
  return fs::canonical(zemem_command()).parent_path().parent_path() / path;
}

std::string test_file(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

std::string scratch(const std::string& name) {
  if (current().folder.empty()) {
    std::string folder = fs::temp_directory_path() / "zemem-test-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
    current().folder = folder;
  }
  return fs::path(current().folder) / name;
}

std::string spirv_with_kernel(const std::string& name) {
  write_file(scratch(name + ".cl"),
             "kernel void " + name + "(global int* p, long i) { p[i + get_global_id(0)] = 7; }");
  const Outcome compiled =
      run_program({"ocloc", "compile", "-file", scratch(name + ".cl"), "-device", "tgllp", "-spv_only",
                   "-output", name, "-output_no_suffix", "-out_dir", scratch("")});
  EXPECT_EQ(compiled.status, 0) << compiled;
  return read_file(scratch(name + ".spv"));
}

void mark(const char* label, const char* file, int line) {
  append_to_file(
      call_file(current().child_call, ".marks"),
      std::string(label) + '\n' + fs::path(file).filename().string() + ':' + std::to_string(line) + ")\n");
}

int run_tests(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (const char* call = std::getenv(call_variable)) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // the watchdog is gone once the parent is
    current().child_call = std::stoi(call);
    current().folder = std::getenv(folder_variable);
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new ChildListener);
  } else {
    listeners.Append(new ParentListener);
  }
  return RUN_ALL_TESTS();
}

}  // namespace zemem::test
