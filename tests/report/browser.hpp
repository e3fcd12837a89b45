// Shows a page in headless Chromium, for the tests of the page and for end-to-end ones.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace zemem::report_tests {

class Chromium {
 public:
  static bool is_installed() { return std::system("command -v chromium >/dev/null") == 0; }

  explicit Chromium(std::filesystem::path scratch_folder) : folder_(std::move(scratch_folder)) {}

  // The page's <main> once its scripts have run. A script error or a refusal by its policy is in console().
  std::string drawn(const std::string& page) const {
    std::ofstream(folder_ / "shown.html") << page;
    setenv("ZEMEM_TEST_FOLDER", folder_.c_str(), 1);
    const std::string command =
        R"(cd "$ZEMEM_TEST_FOLDER" && timeout 120 chromium --headless --disable-gpu --disable-quic --no-first-run )"
        "--disable-background-networking --disable-component-update --disable-sync --user-data-dir=profile "
        "--enable-logging=stderr --window-size=1200,900 " +
        std::string(geteuid() == 0 ? "--no-sandbox " : "") + R"(--dump-dom "$PWD/shown.html" >dom 2>log)";
    EXPECT_EQ(std::system(command.c_str()), 0) << console();
    const std::string dom = contents("dom");
    const std::size_t start = dom.find("<main");
    return dom.substr(start, dom.find("</main>") - start);
  }

  static std::string with_script(std::string page, const std::string& script) {
    return page.insert(page.rfind("</body>"), R"(<script type="module">)" + script + "</script>");
  }

  // The same, after `script` has acted as a user, with the helpers below. `say` adds a line to the page.
  std::string drawn_after(std::string page, const std::string& script) const {
    const std::string policy = "Content-Security-Policy";
    page.replace(page.find(policy), policy.size(), "off");
    return drawn(with_script(page, R"(
        const one = (selector) => document.querySelector(selector);
        const all = (selector) => [...document.querySelectorAll(selector)];
        const say = (...words) => one("main").append("\n" + words.join(" ") + "\n");
        const texts = (selector) => all(selector).map((each) => each.textContent).join("|");
        const tab = (name) => all(".tab").find((each) => each.textContent === name).click();
        const open = (details) => { details.open = true; details.dispatchEvent(new Event("toggle")); };
        const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
        const find = (text) => { one(".search").value = text; one(".search").dispatchEvent(new Event("input")); };
        const point = (element, type, pointerType = "mouse") => {
          const box = element.getBoundingClientRect();
          element.dispatchEvent(new PointerEvent(type, {pointerType, clientX: box.x + box.width / 2, clientY: box.y + 2}));
        };)" + script));
  }

  std::string console() const { return contents("log"); }

 private:
  std::string contents(const char* name) const {
    std::ostringstream text;
    text << std::ifstream(folder_ / name).rdbuf();
    return text.str();
  }

  std::filesystem::path folder_;
};

}  // namespace zemem::report_tests
