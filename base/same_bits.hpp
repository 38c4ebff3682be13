// Compares values bit for bit. Unlike ==, it tells 0 from -0, so what was made of one can stand for the
// other.
#pragma once

#include <cstring>
#include <span>

namespace aortc {

// For two vectors or spans. It does not read values that lie at the same address.
template <class Values, class Others>
bool have_same_bits(const Values& values, const Others& others) noexcept {
  const auto bytes = std::as_bytes(std::span(values));
  const auto other_bytes = std::as_bytes(std::span(others));
  if (bytes.size() != other_bytes.size()) return false;
  return bytes.empty() || bytes.data() == other_bytes.data() ||
         std::memcmp(bytes.data(), other_bytes.data(), bytes.size()) == 0;
}

}  // namespace aortc
