// ArrayStore, the interface behind which each file format lists its arrays and hands out their values.
// Failures throw InputError.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/arrays/shapes.hpp"
#include "formats/message.hpp"

namespace aortc {

struct StoredArray {
  size_t number = 0;  // its place in the file, from 0
  std::string name;   // may be empty
  ArrayShape shape;
  DataType dtype = DataType::float64;  // the narrowest that holds its values
  std::string obstacle;                // why it cannot be read, as "found X, expected Y"; empty if it can
  bool has_pages = false;              // whether it is a MATLAB cube, whose last axis usually counts images
  bool pages_come_first = false;       // set by the reader when it has moved that axis to the front
  size_t column_values = 0;  // the length of a column, if it is a matrix that is stored column after column
};

// Opening a store reads only as much as tells the shapes.
class ArrayStore {
 public:
  explicit ArrayStore(std::filesystem::path file) : file_(std::move(file)) {}
  ArrayStore(const ArrayStore&) = delete;
  ArrayStore& operator=(const ArrayStore&) = delete;
  virtual ~ArrayStore() = default;

  const std::filesystem::path& file() const { return file_; }
  const std::vector<StoredArray>& arrays() const { return arrays_; }
  // False if more arrays may follow: beyond some damage, or until list_all().
  bool is_listed_whole() const { return is_listed_whole_; }
  // Lists also the arrays that are slow to reach. It may reorder arrays().
  virtual void list_all() {}
  // Whether its arrays may be a series of frames, as FITS extensions and TIFF pages may.
  virtual bool may_hold_series() const { return false; }

  // Called before memory is allocated for an array, to refuse one that the file is too short for.
  virtual void prepare(const StoredArray& /*array*/) {}
  // Fills `into` with values of the array's dtype in NumPy's order, starting at value number `first`.
  virtual void read(const StoredArray& array, size_t first, std::span<std::byte> into) = 0;
  // The same in the file's own order, for an array that has `column_values`. It needs no reordered copy.
  virtual void read_by_columns(const StoredArray& /*array*/, size_t /*first*/,
                               std::span<std::byte> /*into*/) {}

  [[noreturn]] void refuse(const std::string& problem) const;

 protected:
  // Gives an obstacle to an array that is empty, or absurdly large.
  void add(StoredArray array);

  std::vector<StoredArray> arrays_;
  bool is_listed_whole_ = true;

 private:
  std::filesystem::path file_;
};

// A store whose library decodes a whole array at a time. It keeps the last one.
class DecodingStore : public ArrayStore {
 public:
  using ArrayStore::ArrayStore;
  void read(const StoredArray& array, size_t first, std::span<std::byte> into) override;

 private:
  virtual std::vector<std::byte> decode(const StoredArray& array) = 0;

  std::optional<size_t> decoded_number_;
  std::vector<std::byte> decoded_;
};

// Throws std::bad_alloc for more than the machine has, which the kernel might grant and then kill for.
void require_memory(size_t bytes);

std::unique_ptr<ArrayStore> open_fits_store(const std::filesystem::path& file);
std::unique_ptr<ArrayStore> open_npy_store(const std::filesystem::path& file);
std::unique_ptr<ArrayStore> open_npz_store(const std::filesystem::path& file);
std::unique_ptr<ArrayStore> open_png_store(const std::filesystem::path& file);
std::unique_ptr<ArrayStore> open_tiff_store(const std::filesystem::path& file);
std::unique_ptr<ArrayStore> open_matlab_store(const std::filesystem::path& file);
std::unique_ptr<ArrayStore> open_text_store(const std::filesystem::path& file, const WantedShape& wanted);

}  // namespace aortc
