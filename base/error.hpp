// InputError, the exception for a user's mistakes, and helpers that make untrusted text safe in a message.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace aortc {

// Bad usage, configuration or input: exit status 2, or a refused request.
class InputError : public std::runtime_error {
 public:
  // Reads "ORIGIN: KEY: PROBLEM" on one line; an empty origin or key is left out. The origin is
  // "FILE:LINE", a file or a flag. The problem says what was found and what was expected.
  InputError(std::string_view origin, std::string_view key, std::string_view problem);

  const std::string& key() const noexcept { return key_; }

 private:
  std::string key_;
};

// Escapes control characters and invalid UTF-8, so that outside text cannot break a line or drive a terminal.
std::string printable(std::string_view text);

// Puts untrusted text in single quotes for a message, escaped, and cut short if it is long.
std::string excerpt(std::string_view text);

}  // namespace aortc
