// The CommandInput of a shared-memory sink. It claims a semaphore, which makes this process the stream's
// driver.
#include <sys/file.h>

#include <algorithm>
#include <utility>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/process_exists.hpp"
#include "client/driver/descriptor_wait.hpp"
#include "client/driver/driver_links.hpp"
#include "transport/shm/driver_claim.hpp"
#include "transport/shm/stream_clock.hpp"
#include "transport/shm/stream_write.hpp"
#include "transport/shm/unnamed_stream.hpp"

namespace aortc::driver {
namespace {

constexpr int64_t kIdleCheckEveryNs = 20 * kMillisecondNs;
// Long enough for the daemon to see that the claim is gone.
constexpr int64_t kAbsenceNs = 200 * kMillisecondNs;
constexpr int64_t kLongestPostDelayNs = kMillisecondNs;

bool has_running_writer(const shm::Stream& stream) {
  const std::span writers(stream.at<int32_t>(stream.layout().writers_at), stream.layout().semaphores);
  return std::ranges::any_of(writers, [](int32_t& pid) { return process_exists(shm::load_shared(pid)); });
}

// Only the stream's counter shows a new command. A post ends a sleep, and taking it tells the daemon of the
// read.
class StreamInput final : public CommandInput {
 public:
  StreamInput(const LinkSetup& setup, std::span<const std::byte> position)
      : file_(setup.stream_file), shape_(setup.shape), values_(array_bytes(shape_)) {
    try {
      attach(position);
    } catch (const shm::Unusable& refusal) {
      throw InputError(file_.string(), {}, refusal.what());
    }
  }

  Event poll(Delivery& command) override {
    if (claim_ && read_command(command)) return Event::command;
    // Commands show that the stream is in use, so its file is looked at only in a pause.
    const int64_t now_ns = steady_ns();
    if (std::exchange(had_command_, false)) next_check_ns_ = now_ns + kIdleCheckEveryNs;
    if (now_ns < next_check_ns_) return Event::none;
    next_check_ns_ = now_ns + kIdleCheckEveryNs;
    if (!claim_ || !claim_->held() || stream_->loss_reason(file_) != nullptr) attach_again();
    return Event::none;
  }

  bool sleep(int64_t longest_ns) noexcept override {
    longest_ns = std::min(longest_ns, kIdleCheckEveryNs);
    return claim_ && stream_->intact() ? claim_->await_post(longest_ns) : sleep_on(-1, 0, longest_ns);
  }

  void leave(std::span<const std::byte> shape) noexcept override {
    claim_.reset();
    copy_values(shape, values_.data());
    has_left_ = true;
    had_command_ = false;
    next_check_ns_ = steady_ns() + kAbsenceNs;
  }

 private:
  bool read_command(Delivery& command) noexcept {
    if (!stream_->intact()) return false;
    shm::Header& header = stream_->header();
    // These posts are counted before the counter is read, so none of them is for a write that is still
    // unseen.
    const uint32_t old_posts = claim_->posts();
    const uint64_t count = shm::load_shared(header.frames, std::memory_order_acquire);
    if (count == last_count_ || count == 0 ||
        shm::load_shared(header.writing, std::memory_order_acquire) != 0) {
      if (old_posts > 0) claim_->take_posts(old_posts);
      posts_come_ = posts_come_ || old_posts > 0;
      if (count == 0) last_count_ = 0;  // a writer has reset the counter
      return false;
    }
    std::memcpy(values_.data(), stream_->slice(0), values_.size());
    const shm::Stamp acquired{shm::load_shared(header.acquired.seconds),
                              shm::load_shared(header.acquired.nanoseconds)};
    shm::fence(std::memory_order_acquire);
    if (shm::load_shared(header.writing, std::memory_order_acquire) != 0 ||
        shm::load_shared(header.frames) != count || !stream_->intact())
      return false;
    command = {.header = shape_, .values = values_};
    command.header.sequence = last_count_ = count;
    command.header.time_ns = shm::StreamClock().time_ns_of(acquired);
    take_post_of_write();
    had_command_ = true;
    return true;
  }

  // The post comes a moment after the counter. If it were left until the caller came back, the daemon would
  // hold the next command still.
  void take_post_of_write() noexcept {
    if (posts_come_ && claim_->posts() == 0) {
      const int64_t end_ns = steady_ns() + kLongestPostDelayNs;
      while (claim_->posts() == 0 && steady_ns() < end_ns) {
      }
    }
    posts_come_ = claim_->posts() > 0;
    // A later write's post must stay until that write has been read.
    if (posts_come_ && shm::load_shared(stream_->header().frames) == last_count_) claim_->take_posts(1);
  }

  // Each problem is told once.
  void attach_again() {
    try {
      attach({});
      problem_.clear();
    } catch (const shm::Unusable& refusal) {
      if (std::exchange(problem_, refusal.what()) != problem_) throw InputError(file_.string(), {}, problem_);
    }
  }

  // What the stream holds already is a command only while its writer runs. Otherwise it may be long out of
  // date.
  void attach(std::span<const std::byte> position) {
    claim_.reset();
    const bool comes_back = std::exchange(has_left_, false);
    if (comes_back) position = values_;
    stream_ = shm::Stream::open(file_, shm::Access::read_and_wait);
    if (!stream_) return create(position);
    shm::check_fits_commands(stream_->layout(), shape_);
    last_count_ = has_running_writer(*stream_) && !comes_back ? 0 : stream_->frames_when_opened();
    // The daemon starts from the stream's values, which are still those of a refused command.
    if (comes_back) copy_values(position, stream_->slice(0));
    claim_.emplace(*stream_);
  }

  // The stream gets its name last, so the daemon finds it unlocked, with its driver and the mirror's shape.
  void create(std::span<const std::byte> position) {
    shm::UnnamedStream unnamed(file_);
    stream_ = unnamed.make(shape_);
    last_count_ = position.empty() ? 0 : 1;
    if (!position.empty()) {
      copy_values(position, stream_->slice(0));
      shm::finish_write(*stream_, {.frame = last_count_});
    }
    flock(stream_->descriptor(), LOCK_UN);
    claim_.emplace(*stream_);
    // If another process was quicker, the next look at the file finds its stream.
    unnamed.publish();
  }

  const std::filesystem::path file_;
  const MessageHeader shape_;
  std::vector<std::byte> values_;
  std::unique_ptr<shm::Stream> stream_;
  std::optional<shm::DriverClaim> claim_;  // empty while there is no usable stream
  uint64_t last_count_ = 0;
  bool posts_come_ = true;  // false while the writer posts nothing, or another reader takes our posts
  bool had_command_ = false;
  bool has_left_ = false;  // values_ then holds the mirror's shape
  int64_t next_check_ns_ = 0;
  std::string problem_;
};

}  // namespace

std::unique_ptr<CommandInput> open_stream_input(const LinkSetup& setup, std::span<const std::byte> position) {
  return std::make_unique<StreamInput>(setup, position);
}

}  // namespace aortc::driver
