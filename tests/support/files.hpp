// Test helpers for scratch files, and for checking the message of an InputError.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "base/array.hpp"
#include "base/error.hpp"
#include "tests/support/catch.hpp"

namespace aortc {

// A fixture: the test runs in an empty working directory of its own.
class InScratchDirectory {
 public:
  InScratchDirectory() {
    std::string name = (std::filesystem::temp_directory_path() / "aortc-test-XXXXXX").string();
    REQUIRE(mkdtemp(name.data()) != nullptr);
    here = std::filesystem::canonical(name).string();
    std::filesystem::current_path(here);
  }
  ~InScratchDirectory() {
    std::filesystem::current_path(previous_);
    std::filesystem::remove_all(here);
  }

  std::string here;

 private:
  std::filesystem::path previous_ = std::filesystem::current_path();
};

inline std::string write_file(const std::string& name, const std::string& bytes) {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

inline std::string read_file(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

inline std::vector<float> values_of(const Array& array) { return {array.values.begin(), array.values.end()}; }

template <class Action>
std::string refusal(Action&& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace aortc

// Checks that the expression throws an InputError whose message holds `part`.
#define CHECK_REFUSED(expression, part)                               \
  do {                                                                \
    const std::string message = refusal([&] { (void)(expression); }); \
    const std::string wanted = part;                                  \
    CAPTURE(message, wanted);                                         \
    CHECK(message.find(wanted) != std::string::npos);                 \
  } while (false)
