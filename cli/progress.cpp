#include "cli/progress.hpp"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>

namespace aortc {
namespace {

constexpr size_t kBarCells = 40;

}  // namespace

Progress::Progress(std::string label, size_t total)
    : label_(std::move(label)), total_(std::max<size_t>(total, 1)), shown_(isatty(STDERR_FILENO) != 0) {
  draw();
}

Progress::~Progress() {
  if (shown_) std::fputs("\r\033[K", stderr);
}

void Progress::advance(size_t more) {
  const size_t percent = 100 * done_ / total_;
  done_ = std::min(done_ + more, total_);
  if (100 * done_ / total_ != percent) draw();
}

void Progress::draw() const {
  if (!shown_) return;
  const std::string filled(kBarCells * done_ / total_, '#');
  fmt::print(stderr, "\r{} [{:.<{}}] {:3}%", label_, filled, kBarCells, 100 * done_ / total_);
}

}  // namespace aortc
