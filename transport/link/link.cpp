#include "transport/link/link.hpp"

namespace aortc {

std::string canonical_file(const std::filesystem::path& file) {
  std::error_code error;
  const auto folder = weakly_canonical(file.parent_path(), error);
  return error ? file.string() : (folder / file.filename()).string();
}

}  // namespace aortc
