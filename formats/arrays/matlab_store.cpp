// The ArrayStore of a MATLAB file of any version, read with matio. Each variable is an array, in which
// MATLAB's A(i, j) is NumPy's A[i - 1, j - 1].
#include <dlfcn.h>
#include <matio.h>
#include <spdlog/fmt/fmt.h>

#include <utility>

#include "formats/arrays/array_store.hpp"
#include "formats/arrays/stored_type.hpp"

namespace aortc {
namespace {

// matio tells of some damage only in its log, and still returns the variable.
thread_local bool matio_complained = false;

// Loaded when first needed, because it brings HDF5, which every daemon would otherwise lock in memory.
struct Matio {
  Matio() {
    symbol<decltype(Mat_LogInitFunc)>("Mat_LogInitFunc")("aortc", [](int level, char* /*message*/) {
      if (level <= MATIO_LOG_LEVEL_WARNING) matio_complained = true;
    });
  }

  template <class Function>
  Function* symbol(const char* name) const {
    void* found = library != nullptr ? dlsym(library, name) : nullptr;
    if (found == nullptr)
      throw std::runtime_error("cannot load " AORTC_MATIO_SONAME ", which reads MATLAB files");
    return reinterpret_cast<Function*>(found);
  }

  void* library = dlopen(AORTC_MATIO_SONAME, RTLD_NOW | RTLD_LOCAL);
  decltype(&Mat_Open) open = symbol<decltype(Mat_Open)>("Mat_Open");
  decltype(&Mat_Close) close = symbol<decltype(Mat_Close)>("Mat_Close");
  decltype(&Mat_VarReadNextInfo) describe_next = symbol<decltype(Mat_VarReadNextInfo)>("Mat_VarReadNextInfo");
  decltype(&Mat_VarRead) read = symbol<decltype(Mat_VarRead)>("Mat_VarRead");
  decltype(&Mat_VarFree) free = symbol<decltype(Mat_VarFree)>("Mat_VarFree");
};

const Matio& matio() {
  static const Matio loaded;
  return loaded;
}

using MatlabVariable = std::unique_ptr<matvar_t, decltype(&Mat_VarFree)>;

StoredType type_of(const matvar_t& variable) {
  using enum StoredType::Kind;
  const matio_classes kind = variable.class_type;
  if (variable.isComplex != 0 || kind < MAT_C_DOUBLE || kind > MAT_C_UINT64) return {};
  if (kind <= MAT_C_SINGLE) return {floating, kind == MAT_C_DOUBLE ? 8U : 4U};
  // The classes run int8, uint8, int16, uint16 and so on.
  const int place = kind - MAT_C_INT8;
  return {place % 2 == 0 ? signed_integer : unsigned_integer, size_t{1} << place / 2};
}

class MatlabStore final : public DecodingStore {
 public:
  explicit MatlabStore(const std::filesystem::path& file)
      : DecodingStore(file), handle_(matio().open(file.c_str(), MAT_ACC_RDONLY), matio().close) {
    if (!handle_) refuse_damage();
    while (const MatlabVariable variable{matio().describe_next(handle_.get()), matio().free}) {
      if (variable->name == nullptr || variable->dims == nullptr) continue;
      const StoredType type = type_of(*variable);
      const ArrayShape shape(variable->dims, variable->dims + variable->rank);
      add({.number = arrays_.size(),
           .name = variable->name,
           .shape = shape,
           .dtype = type.dtype(),
           .obstacle =
               type.is_known()
                   ? ""
                   : "found a struct, cell, text, sparse or complex variable, expected a full real array",
           .has_pages = shape.size() == 3});
    }
    if (arrays_.empty()) refuse_damage();
  }

 private:
  [[noreturn]] void refuse_damage() const { refuse("the MATLAB file is empty, truncated or damaged"); }

  std::vector<std::byte> decode(const StoredArray& array) override {
    matio_complained = false;
    const MatlabVariable variable{matio().read(handle_.get(), array.name.c_str()), matio().free};
    if (!variable || variable->data == nullptr || matio_complained) refuse_damage();
    const StoredType type = type_of(*variable);
    const size_t count = value_count(array.shape);
    if (!type.is_known() || type.dtype() != array.dtype || variable->nbytes != count * type.bytes)
      refuse_damage();

    const std::span stored(static_cast<const std::byte*>(variable->data), variable->nbytes);
    const ArrayShape& own_shape = arrays_[array.number].shape;
    if (!array.pages_come_first) return type.decoded(in_row_major_order(stored, own_shape));
    std::vector<std::byte> pages;
    pages.reserve(stored.size());
    const size_t page_bytes = stored.size() / own_shape[2];
    for (size_t first = 0; first < stored.size(); first += page_bytes) {
      const auto page = in_row_major_order(stored.subspan(first, page_bytes), {own_shape[0], own_shape[1]});
      pages.insert(pages.end(), page.begin(), page.end());
    }
    return type.decoded(pages);
  }

  std::unique_ptr<mat_t, decltype(&Mat_Close)> handle_;
};

}  // namespace

std::unique_ptr<ArrayStore> open_matlab_store(const std::filesystem::path& file) {
  return std::make_unique<MatlabStore>(file);
}

}  // namespace aortc
