#include "base/error.hpp"

#include <spdlog/fmt/fmt.h>
#include <utf8proc.h>

namespace aortc {
namespace {

constexpr size_t kMaxKeyBytes = 200;
constexpr size_t kMaxExcerptBytes = 80;

// The length of the UTF-8 sequence at the start of `text`; 0 if it is invalid, a control character or a
// no-break space, which would pass for a plain one.
size_t printable_length(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  const bool is_control = code < 0x20 || (code >= 0x7f && code <= 0xa0);
  const bool breaks_or_reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return length < 0 || is_control || breaks_or_reorders ? 0 : static_cast<size_t>(length);
}

std::string shortened(std::string_view text, size_t max_bytes) {
  return text.size() <= max_bytes ? printable(text) : printable(text.substr(0, max_bytes)) + "...";
}

std::string one_line(std::string_view origin, std::string_view key, std::string_view problem) {
  std::string line;
  if (!origin.empty()) line += printable(origin) + ": ";
  if (!key.empty()) line += shortened(key, kMaxKeyBytes) + ": ";
  return line + printable(problem);
}

}  // namespace

InputError::InputError(std::string_view origin, std::string_view key, std::string_view problem)
    : std::runtime_error(one_line(origin, key, problem)), key_(shortened(key, kMaxKeyBytes)) {}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += text[0] == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

std::string excerpt(std::string_view text) { return "'" + shortened(text, kMaxExcerptBytes) + "'"; }

}  // namespace aortc
