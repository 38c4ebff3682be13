// Fuzzes the .npy parser: any bytes are refused with InputError, or give all the values of their shape.
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "formats/arrays/npy.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace aortc;
  struct Store : ArrayStore {
    explicit Store(const StoredArray& array) : ArrayStore("fuzz.npy") { add(array); }
    void read(const StoredArray& /*array*/, size_t /*first*/, std::span<std::byte> /*into*/) override {}
  };
  try {
    NpyArray npy("fuzz.npy", size, [&](size_t offset, std::span<std::byte> into) {
      if (offset > size || into.size() > size - offset) std::abort();
      if (!into.empty()) std::memcpy(into.data(), data + offset, into.size());
    });
    const Store store(npy.description());
    const StoredArray& array = store.arrays()[0];
    if (!array.obstacle.empty()) return 0;
    npy.require_all_values();
    std::vector<std::byte> values(value_count(array.shape) * value_bytes(array.dtype));
    npy.read(0, values);
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
