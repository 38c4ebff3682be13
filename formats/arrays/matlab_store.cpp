// The ArrayStore of a MATLAB file of any version, read with matio. Each variable is an array, in which
// MATLAB's A(i, j) is NumPy's A[i - 1, j - 1].
#include <dlfcn.h>
#include <matio.h>
#include <spdlog/fmt/fmt.h>

#include <map>
#include <utility>

#include "formats/arrays/array_store.hpp"
#include "formats/arrays/matlab_class.hpp"
#include "formats/arrays/stored_type.hpp"

namespace aortc {
namespace {

// matio tells of some damage only in its log, and still returns the variable.
thread_local bool matio_complained = false;

// Loaded when first needed, because it brings HDF5, which every daemon would otherwise lock in memory.
struct Matio {
  Matio() {
    symbol<decltype(Mat_LogInitFunc)>("Mat_LogInitFunc")("aortc", [](int level, auto* /*message*/) {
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
  decltype(&Mat_GetVersion) version = symbol<decltype(Mat_GetVersion)>("Mat_GetVersion");
  decltype(&Mat_VarReadInfo) describe = symbol<decltype(Mat_VarReadInfo)>("Mat_VarReadInfo");
  decltype(&Mat_VarReadDataAll) read_values = symbol<decltype(Mat_VarReadDataAll)>("Mat_VarReadDataAll");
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

// Gives a numeric variable of a version 7.3 file the class that matio failed to read.
void restore_class(mat_t* handle, const std::filesystem::path& file, matvar_t& variable) {
  static const std::map<std::string, std::pair<matio_classes, matio_types>> kNumeric{
      {"double", {MAT_C_DOUBLE, MAT_T_DOUBLE}}, {"single", {MAT_C_SINGLE, MAT_T_SINGLE}},
      {"int8", {MAT_C_INT8, MAT_T_INT8}},       {"uint8", {MAT_C_UINT8, MAT_T_UINT8}},
      {"int16", {MAT_C_INT16, MAT_T_INT16}},    {"uint16", {MAT_C_UINT16, MAT_T_UINT16}},
      {"int32", {MAT_C_INT32, MAT_T_INT32}},    {"uint32", {MAT_C_UINT32, MAT_T_UINT32}},
      {"int64", {MAT_C_INT64, MAT_T_INT64}},    {"uint64", {MAT_C_UINT64, MAT_T_UINT64}}};
  if (variable.class_type != MAT_C_EMPTY || matio().version(handle) != MAT_FT_MAT73) return;
  const auto found = kNumeric.find(matlab_class_of(matio().library, file, variable.name));
  if (found != kNumeric.end()) std::tie(variable.class_type, variable.data_type) = found->second;
}

class MatlabStore final : public DecodingStore {
 public:
  explicit MatlabStore(const std::filesystem::path& file)
      : DecodingStore(file), handle_(matio().open(file.c_str(), MAT_ACC_RDONLY), matio().close) {
    if (!handle_) refuse_damage();
    while (const MatlabVariable variable{matio().describe_next(handle_.get()), matio().free}) {
      if (variable->name == nullptr || variable->dims == nullptr) continue;
      restore_class(handle_.get(), file, *variable);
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
           .has_pages = shape.size() == 3,
           .column_values = shape.size() == 2 ? shape[0] : 0});
    }
    if (arrays_.empty()) refuse_damage();
  }

  void read_by_columns(const StoredArray& array, size_t first, std::span<std::byte> into) override {
    if (!matrix_ || array.name != matrix_->name) matrix_ = load(array);
    const StoredType type = type_of(*matrix_);
    const size_t count = into.size() / value_bytes(array.dtype);
    type.decode(bytes_of(*matrix_).subspan(first * type.bytes, count * type.bytes), into);
  }

 private:
  [[noreturn]] void refuse_damage() const { refuse("the MATLAB file is empty, truncated or damaged"); }

  static std::span<const std::byte> bytes_of(const matvar_t& variable) {
    return {static_cast<const std::byte*>(variable.data), variable.nbytes};
  }

  MatlabVariable load(const StoredArray& array) {
    matio_complained = false;
    MatlabVariable variable{matio().describe(handle_.get(), array.name.c_str()), matio().free};
    if (!variable) refuse_damage();
    restore_class(handle_.get(), file(), *variable);
    if (matio().read_values(handle_.get(), variable.get()) != 0 || variable->data == nullptr ||
        matio_complained)
      refuse_damage();
    const StoredType type = type_of(*variable);
    const size_t count = value_count(array.shape);
    if (!type.is_known() || type.dtype() != array.dtype || variable->nbytes != count * type.bytes)
      refuse_damage();
    return variable;
  }

  std::vector<std::byte> decode(const StoredArray& array) override {
    const MatlabVariable variable = load(array);
    const StoredType type = type_of(*variable);
    const auto stored = bytes_of(*variable);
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
  MatlabVariable matrix_{nullptr, matio().free};  // the last that was read by columns
};

}  // namespace

std::unique_ptr<ArrayStore> open_matlab_store(const std::filesystem::path& file) {
  return std::make_unique<MatlabStore>(file);
}

}  // namespace aortc
