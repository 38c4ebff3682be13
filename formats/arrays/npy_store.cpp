// The ArrayStore of a .npy file.
#include <fstream>

#include "formats/arrays/npy.hpp"

namespace aortc {
namespace {

class NpyStore final : public ArrayStore {
 public:
  explicit NpyStore(const std::filesystem::path& file)
      : ArrayStore(file),
        stream_(file, std::ios::binary),
        array_(file.string(), file_size(file), [this](size_t offset, std::span<std::byte> into) {
          stream_.seekg(static_cast<std::streamoff>(offset));
          if (!stream_.read(reinterpret_cast<char*>(into.data()), std::ssize(into)))
            refuse("found the file cut short, expected a whole .npy file");
        }) {
    add(array_.description());
  }

  void prepare(const StoredArray& /*array*/) override { array_.require_all_values(); }
  void read(const StoredArray& /*array*/, size_t first, std::span<std::byte> into) override {
    array_.read(first, into);
  }
  void read_by_columns(const StoredArray& /*array*/, size_t first, std::span<std::byte> into) override {
    array_.read_as_stored(first, into);
  }

 private:
  std::ifstream stream_;
  NpyArray array_;
};

}  // namespace

std::unique_ptr<ArrayStore> open_npy_store(const std::filesystem::path& file) {
  return std::make_unique<NpyStore>(file);
}

}  // namespace aortc
