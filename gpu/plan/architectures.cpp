#include "gpu/plan/architectures.hpp"

#include <charconv>
#include <ranges>

namespace aortc {
namespace {

// Machine code also runs on later cards of its generation, except on those of the embedded modules.
bool runs_machine_code(int capability, int compiled) {
  constexpr int kOrin = 87;
  if (capability == kOrin || compiled == kOrin) return capability == compiled;
  return capability / 10 == compiled / 10 && capability >= compiled;
}

}  // namespace

bool has_code_for(std::string_view architectures, int capability) {
  for (const auto part : std::views::split(architectures, ',')) {
    const std::string_view word(part.begin(), part.end());
    int compiled = 0;
    if (std::from_chars(word.begin(), word.end(), compiled).ec != std::errc()) return true;
    // The driver compiles PTX for any later card.
    if (word.ends_with("-real") ? runs_machine_code(capability, compiled) : capability >= compiled)
      return true;
  }
  return false;
}

}  // namespace aortc
