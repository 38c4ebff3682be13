// Decides whether the GPU reads a stream's next frame in place, or gets a copy. Only the loop thread uses it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace aortc::shm {

// A frame that is read in place must stay unchanged for longer than a copy takes. A camera that overwrites it
// sooner would lose every frame. So a torn frame is followed by a run of copies, which grows tenfold each
// time the next tear comes soon.
class LendingPolicy {
 public:
  static constexpr uint64_t kFewestCopies = 10'000;

  bool lends_next() noexcept {
    const bool lends = copies_due_ == 0;
    lends ? ++lent_since_tear_ : --copies_due_;
    if (lends) ++lent_since_spoilt_record_;
    return lends;
  }

  void note_tear() noexcept {
    last_copies_ =
        lent_since_tear_ > kFewestCopies ? kFewestCopies : std::max(10 * last_copies_, kFewestCopies);
    copies_due_ = last_copies_;
    lent_since_tear_ = 0;
  }

  // Notes a frame that was overwritten after the engine had read it, but before the recorder had. One may be
  // a delay of the loop thread, but more would leave a recording full of gaps. Returns true if copies follow.
  bool note_spoilt_record() noexcept {
    const bool repeated = std::exchange(lent_since_spoilt_record_, 0) <= kFewestCopies;
    if (repeated) note_tear();
    return repeated;
  }

 private:
  uint64_t lent_since_spoilt_record_ = kFewestCopies + 1;
  uint64_t copies_due_ = 0, last_copies_ = 0, lent_since_tear_ = 0;
};

}  // namespace aortc::shm
