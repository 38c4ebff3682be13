// How a loop that does not spin passes the time between its turns: it sleeps until a link or another thread
// has something for it, or until just before the next frame is due.
#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <span>
#include <vector>

#include "daemon/loop/frame_forecast.hpp"

namespace aortc {

class IdleWait {
 public:
  // `inbox_event` is an eventfd. Negative descriptors are ignored.
  IdleWait(int inbox_event, std::span<const int> link_descriptors) {
    descriptors_.push_back({inbox_event, POLLIN, 0});
    for (const int descriptor : link_descriptors) descriptors_.push_back({descriptor, POLLIN, 0});
  }

  // Call it for each frame if the loop is to be awake ahead of the next.
  void note_frame(int64_t seen_ns) noexcept { forecast_.note_frame(seen_ns); }

  // Returns how long it was prepared to sleep, which is 0 if it stayed awake. `longest_ns` is under a second.
  int64_t sleep(int64_t now_ns, int64_t longest_ns) noexcept {
    const timespec longest{.tv_sec = 0, .tv_nsec = forecast_.sleep_ns(now_ns, longest_ns)};
    if (longest.tv_nsec == 0) return 0;
    const pollfd& inbox = descriptors_.front();
    if (ppoll(descriptors_.data(), descriptors_.size(), &longest, nullptr) > 0 && inbox.revents != 0) {
      eventfd_t wakes = 0;
      eventfd_read(inbox.fd, &wakes);
    }
    return longest.tv_nsec;
  }

 private:
  std::vector<pollfd> descriptors_;
  FrameForecast forecast_;
};

}  // namespace aortc
