#include "formats/arrays/array_name.hpp"

#include <cstdlib>

#include "base/error.hpp"

namespace aortc {

ArrayName::ArrayName(const std::filesystem::path& name) : file(with_home_folder(name)) {
  const std::string text = file.string();
  const size_t bracket = text.rfind('[');
  std::error_code ignored;
  if (!text.ends_with(']') || bracket == 0 || bracket == std::string::npos || exists(file, ignored)) return;
  file = text.substr(0, bracket);
  part = text.substr(bracket + 1, text.size() - bracket - 2);
}

std::filesystem::path with_home_folder(const std::filesystem::path& path) {
  if (!path.native().starts_with("~/")) return path;
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0')
    throw InputError(path.string(), {}, "found no HOME in the environment, expected one for '~/'");
  return home + path.native().substr(1);
}

}  // namespace aortc
