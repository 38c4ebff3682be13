#include "config/array_file.hpp"

#include "base/error.hpp"
#include "formats/arrays/array_reader.hpp"

namespace aortc {

const Array& ArrayFile::read(const Target& target, const WantedShape& wanted,
                             const std::filesystem::path& disk_folder) {
  if (array_) return *array_;
  Array array;
  try {
    ArrayReader reader(name_, wanted);
    array = disk_folder.empty() ? reader.read_all(target.spec.rounding) : reader.read_to_disk(disk_folder);
    if (!reader.label().empty()) chosen_ = reader.file().string() + reader.label();
  } catch (const InputError& error) {
    throw InputError(target.origin, target.key, error.what());
  }
  return array_.emplace(std::get<Array>(validated(target, std::move(array))));
}

}  // namespace aortc
