#include "tools/dashboard/token.hpp"

#include <sodium/core.h>
#include <sodium/randombytes.h>
#include <sodium/utils.h>

#include <array>
#include <stdexcept>

namespace aortc::dashboard {

Token::Token() {
  if (sodium_init() < 0) throw std::runtime_error("libsodium cannot start, so no token can be made");
  std::array<unsigned char, 16> bytes{};
  randombytes_buf(bytes.data(), bytes.size());
  std::array<char, 2 * bytes.size() + 1> digits{};
  text_ = sodium_bin2hex(digits.data(), digits.size(), bytes.data(), bytes.size());
}

bool Token::matches(std::string_view guess) const {
  return guess.size() == text_.size() && sodium_memcmp(guess.data(), text_.data(), text_.size()) == 0;
}

}  // namespace aortc::dashboard
