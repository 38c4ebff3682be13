#include "daemon/control/file_settings.hpp"

#include <algorithm>

#include "base/hash.hpp"

namespace aortc {
namespace {

constexpr const char* kControlMatrixKey = "reconstructor.matrix";

uint64_t checksum_of_values(const Array& array) {
  StableHash hash;
  hash.add_values(array);
  return hash.value();
}

const Array* control_matrix_in(const Settings& settings) {
  const auto found = settings.given().find(kControlMatrixKey);
  return found != settings.given().end() ? std::get_if<Array>(&found->second.value) : nullptr;
}

}  // namespace

FileSettings::FileSettings(Settings settings)
    : rest_(std::move(settings)), named_files_(files_named_by(rest_)) {
  const Array* matrix = control_matrix_in(rest_);
  if (matrix == nullptr) return;
  matrix_shape_ = matrix->shape;
  matrix_checksum_ = checksum_of_values(*matrix);
  last_compared_.update(*matrix, [&] { last_was_own_ = true; });
  rest_.erase(kControlMatrixKey);
}

std::vector<std::string> FileSettings::given_keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, setting] : rest_.given()) keys.push_back(key);
  if (matrix_checksum_) keys.emplace_back(kControlMatrixKey);
  return keys;
}

bool FileSettings::gives(const std::string& key, const Value& value) const {
  const auto* array = std::get_if<Array>(&value);
  if (key == kControlMatrixKey && array != nullptr) return is_own_matrix(*array);
  const auto found = rest_.given().find(key);
  return found != rest_.given().end() && found->second.value == value;
}

std::vector<std::string> FileSettings::keys_changed_in(const Settings& settings) const {
  std::vector<std::string> keys = changed_keys(rest_, settings);
  const Array* matrix = control_matrix_in(settings);
  if (matrix != nullptr && is_own_matrix(*matrix)) std::erase(keys, kControlMatrixKey);
  if (matrix_checksum_ && !settings.given().contains(kControlMatrixKey)) {
    keys.insert(std::ranges::find_if(keys, [](const std::string& key) { return key > kControlMatrixKey; }),
                kControlMatrixKey);
  }
  return keys;
}

bool FileSettings::is_own_matrix(const Array& matrix) const {
  if (!matrix_checksum_ || matrix.shape != matrix_shape_) return false;
  last_compared_.update(matrix, [&] { last_was_own_ = checksum_of_values(matrix) == matrix_checksum_; });
  return last_was_own_;
}

}  // namespace aortc
