#include "base/scratch_folder.hpp"

#include <cstdlib>
#include <system_error>

namespace aortc {
namespace {

std::filesystem::path short_temporary_path() {
  constexpr size_t kLongestBytes = 64;
  std::error_code unusable;
  auto path = std::filesystem::temp_directory_path(unusable);
  return unusable || !path.is_absolute() || path.native().size() > kLongestBytes ? "/tmp" : path;
}

}  // namespace

ScratchFolder::ScratchFolder() : ScratchFolder(short_temporary_path()) {}

ScratchFolder::ScratchFolder(const std::filesystem::path& parent) {
  std::string name = parent / "aortc-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make a folder in " + parent.string());
  path_ = name;
}

void ScratchFolder::remove() const noexcept {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace aortc
