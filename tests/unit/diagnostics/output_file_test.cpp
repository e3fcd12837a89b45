// Files that must not be overwritten.
#include "diagnostics/output_file.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace zemem {
namespace {

TEST(OutputFile, NeverOverwritesAnotherWriters) {
  namespace fs = std::filesystem;
  std::string folder = fs::temp_directory_path() / "zemem-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  {
    OutputFile first(folder + "/m.json");
    OutputFile second(folder + "/m.json");
    first.replace("stale");
    first.replace("first");
    second.replace("second");
    EXPECT_EQ(fs::status(first.path()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  }
  OutputFile(folder + "/m.json").replace("third");

  std::map<std::string, std::string> files;
  for (const auto& file : fs::directory_iterator(folder))
    std::ifstream(file.path()) >> files[file.path().filename()];
  EXPECT_EQ(files,
            (std::map<std::string, std::string>{{"m.json", "third"},
                                                {"m.json.1", "first"},
                                                {"m." + std::to_string(getpid()) + ".json", "second"}}));
  fs::remove_all(folder);
}

}  // namespace
}  // namespace zemem
