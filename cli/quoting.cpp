#include "cli/quoting.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc {

std::string shell_word(std::string_view text) {
  constexpr const char* kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) return std::string(text);
  return printable(fmt::format("'{}'", fmt::join(split(text, '\''), "'\\''")));
}

std::string yaml_string(std::string_view text) {
  return fmt::format("'{}'", fmt::join(split(text, '\''), "''"));
}

}  // namespace aortc
