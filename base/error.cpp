#include "config/error.hpp"

#include <spdlog/fmt/fmt.h>

namespace aortc {
namespace {

constexpr size_t kMaxKeyBytes = 200;
constexpr size_t kMaxExcerptBytes = 80;

// The length of the UTF-8 sequence at the start of `text`; 0 if it is invalid, a control character or a
// no-break space, which would pass for a plain one.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  const char32_t smallest = length == 2 ? 0xa1 : length == 3 ? 0x800 : 0x10000;
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool breaks_or_reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < smallest || code > 0x10ffff || is_surrogate || breaks_or_reorders ? 0 : length;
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
