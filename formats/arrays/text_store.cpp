// The ArrayStore of a text file of numbers. It is parsed once for its shape, and again for its values.
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "formats/arrays/array_store.hpp"
#include "formats/arrays/file_format.hpp"
#include "formats/arrays/text_table.hpp"

namespace aortc {
namespace {

class TextStore final : public DecodingStore {
 public:
  TextStore(const std::filesystem::path& file, const WantedShape& wanted) : DecodingStore(file) {
    constexpr size_t kMostTextBytes = 128 << 20;
    constexpr size_t kTitleBytes = 1 << 20;
    constexpr size_t kMostBytesPerValue = 64;
    const size_t bytes = file_size(file);
    if (bytes > kTitleBytes && (bytes - kTitleBytes) / kMostBytesPerValue > wanted.most_values)
      refuse(fmt::format("found {} MB of text, expected {}", bytes >> 20, wanted.text));
    if (bytes > kMostTextBytes) {
      refuse(fmt::format("found {} MB of text, expected at most {} MB, or a binary format", bytes >> 20,
                         kMostTextBytes >> 20));
    }
    text_ = read_text_file(file, bytes);
    const auto shape = parse_text_table(text_, file.string(), [](double /*number*/) {});
    if (!shape) refuse_format(file, " with no row of numbers");
    add({.shape = *shape});
  }

 private:
  std::vector<std::byte> decode(const StoredArray& array) override {
    std::vector<std::byte> values(value_count(array.shape) * sizeof(double));
    std::byte* next = values.data();
    parse_text_table(text_, file().string(), [&](double number) {
      std::memcpy(next, &number, sizeof number);
      next += sizeof number;
    });
    return values;
  }

  std::string text_;
};

}  // namespace

std::unique_ptr<ArrayStore> open_text_store(const std::filesystem::path& file, const WantedShape& wanted) {
  return std::make_unique<TextStore>(file, wanted);
}

}  // namespace aortc
