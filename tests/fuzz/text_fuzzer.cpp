// Fuzzes the parser of text arrays: any bytes are refused with InputError, or give as many numbers as their
// shape holds. The reader sizes its buffer by that.
#include <cstdlib>

#include "base/error.hpp"
#include "formats/arrays/text_table.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace aortc;
  try {
    size_t numbers = 0;
    const auto table = parse_text_table({reinterpret_cast<const char*>(data), size}, "fuzz.csv",
                                        [&](double /*number*/) { ++numbers; });
    if (numbers != (table ? value_count(table->shape) : 0) || (table && numbers == 0)) std::abort();
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
