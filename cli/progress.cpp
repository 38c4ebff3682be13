#include "cli/progress.hpp"

#include <poll.h>
#include <spdlog/fmt/fmt.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.hpp"

namespace aortc {
namespace {

constexpr size_t kMostBarCells = 40, kFewestBarCells = 10;

// A job in the background must not draw over the shell. A terminal that is stopped, as by Ctrl-S, would block
// the write, and a recording would then lose frames.
void write_if_watched(const std::string& text) {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  if (foreground > 0 && foreground != getpgrp()) return;
  pollfd terminal{STDERR_FILENO, POLLOUT, 0};
  if (poll(&terminal, 1, 0) == 1 && terminal.revents == POLLOUT) std::fputs(text.c_str(), stderr);
}

// A line that reached the last column would wrap, and could then not be drawn over.
size_t usable_columns() {
  winsize size{};
  return (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80) - 1;
}

}  // namespace

Progress::Progress(std::string label, size_t total)
    : label_(std::move(label)), total_(std::max<size_t>(total, 1)), is_terminal_(isatty(STDERR_FILENO) != 0) {
  draw(0, {});
}

Progress::Progress(std::string label) : label_(std::move(label)), is_terminal_(isatty(STDERR_FILENO) != 0) {
  draw(std::nullopt, {});
}

Progress::~Progress() {
  if (is_terminal_) write_if_watched("\r\033[K");
}

void Progress::advance(size_t more) {
  const size_t percent = 100 * done_ / total_;
  done_ = std::min(done_ + more, total_);
  if (100 * done_ / total_ != percent) draw(static_cast<double>(done_) / static_cast<double>(total_), {});
}

void Progress::show(std::optional<double> share, std::string_view note) {
  if (!is_terminal_ || steady_ns() < next_draw_ns_) return;
  next_draw_ns_ = steady_ns() + kSecondNs;
  draw(share, note);
}

void Progress::draw(std::optional<double> share, std::string_view note) const {
  if (!is_terminal_) return;
  const size_t columns = usable_columns();
  std::string line = label_;
  if (share) {
    const auto percent = static_cast<size_t>(100 * std::clamp(*share, 0.0, 1.0));
    const size_t taken = label_.size() + std::string_view(" [] 100% ").size() + note.size();
    const size_t cells = std::clamp(columns - std::min(columns, taken), kFewestBarCells, kMostBarCells);
    line += fmt::format(" [{:.<{}}] {:3}%", std::string(cells * percent / 100, '#'), cells, percent);
  }
  if (!note.empty()) line.append(" ").append(note);
  write_if_watched(fmt::format("\r{:.{}}\033[K", line, columns));
}

}  // namespace aortc
