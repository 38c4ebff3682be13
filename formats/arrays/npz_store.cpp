// The ArrayStore of an .npz file, a zip archive of .npy files, read with libzip.
#include <spdlog/fmt/fmt.h>
#include <zip.h>

#include <array>

#include "formats/arrays/file_format.hpp"
#include "formats/arrays/npy.hpp"

namespace aortc {
namespace {

class NpzStore final : public ArrayStore {
 public:
  explicit NpzStore(const std::filesystem::path& file)
      : ArrayStore(file), archive_(zip_open(file.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    if (!archive_) refuse_damage();
    const auto members = static_cast<size_t>(zip_get_num_entries(archive_.get(), 0));
    for (size_t member = 0; member < members; ++member) add_member(member);
    if (arrays_.empty()) refuse_format(file);
  }

  void prepare(const StoredArray& array) override { members_[array.number].require_all_values(); }
  void read(const StoredArray& array, size_t first, std::span<std::byte> into) override {
    members_[array.number].read(first, into);
  }
  void read_by_columns(const StoredArray& array, size_t first, std::span<std::byte> into) override {
    members_[array.number].read_as_stored(first, into);
  }

 private:
  [[noreturn]] void refuse_damage() const {
    refuse("found a zip archive that is truncated, damaged or encrypted, expected a whole .npz file");
  }

  void add_member(size_t member) {
    zip_stat_t about;
    if (zip_stat_index(archive_.get(), member, 0, &about) != 0) refuse_damage();
    const std::filesystem::path name = about.name;
    if (name.extension() != ".npy") return;
    const size_t size = about.size;
    members_.emplace_back(fmt::format("{}[{}]", file().string(), name.stem().string()), size,
                          [this, member, size](size_t offset, std::span<std::byte> into) {
                            move_to(member, offset);
                            take(into);
                            if (position_ == size) verify_checksum();
                          });
    StoredArray array = members_.back().description();
    array.number = members_.size() - 1;
    array.name = name.stem().string();
    add(std::move(array));
  }

  // A compressed member can only be read forward.
  void move_to(size_t member, size_t offset) {
    if (!open_ || member != open_member_ || offset < position_) {
      open_.reset(zip_fopen_index(archive_.get(), member, 0));
      if (!open_) refuse_damage();
      open_member_ = member;
      position_ = 0;
    }
    std::array<std::byte, 4096> skipped{};
    while (position_ < offset) take(std::span(skipped).first(std::min(skipped.size(), offset - position_)));
  }

  void take(std::span<std::byte> into) {
    if (zip_fread(open_.get(), into.data(), into.size()) != std::ssize(into)) refuse_damage();
    position_ += into.size();
  }

  // libzip compares the CRC only when a read meets the end.
  void verify_checksum() {
    std::byte beyond{};
    if (zip_fread(open_.get(), &beyond, 1) != 0) refuse_damage();
  }

  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> open_{nullptr, zip_fclose};
  size_t open_member_ = 0, position_ = 0;
  std::vector<NpyArray> members_;
};

}  // namespace

std::unique_ptr<ArrayStore> open_npz_store(const std::filesystem::path& file) {
  return std::make_unique<NpzStore>(file);
}

}  // namespace aortc
