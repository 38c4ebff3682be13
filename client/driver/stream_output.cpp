// The FrameOutput of a shared-memory source. It creates the stream if there is none, also after a removal.
#include <spdlog/fmt/fmt.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "client/driver/driver_links.hpp"
#include "client/driver/frame_copy.hpp"
#include "transport/shm/stream_write.hpp"
#include "transport/shm/unnamed_stream.hpp"

namespace aortc::driver {
namespace {

// In a ring the next frame is filled while the daemon still reads the last, so the write flag need not be
// set, which would hide that frame. Two slices are enough: by the time that one is filled again, the counter
// has moved on.
constexpr uint32_t kRingSlices = 2;
constexpr int64_t kFileCheckEveryNs = 250 * kMillisecondNs;

class StreamOutput final : public FrameOutput {
 public:
  explicit StreamOutput(const LinkSetup& setup) : file_(setup.stream_file), shape_(setup.shape) {
    attach();
    require_stream();
  }

  bool takes_slices() const noexcept override { return false; }

  // A stream of one slice holds the last frame until the next is complete, so it has no memory to lend.
  std::byte* lend() noexcept override {
    return stream_ && stream_->layout().slices > 1 ? stream_->slice(slice_) : nullptr;
  }

  // A stream is given up only after the write, since `values` may lie in it.
  bool send(const MessageHeader& header, std::span<const std::byte> values) override {
    if (!stream_) attach();
    require_stream();
    const bool written = stream_->intact();
    if (written) write(header, values);
    const int64_t now_ns = steady_ns();
    if (written && now_ns < next_check_ns_) return true;
    next_check_ns_ = now_ns + kFileCheckEveryNs;
    if (stream_->loss_reason(file_) == nullptr) return written;
    attach();
    return false;
  }

  bool wait(int64_t /*deadline_ns*/) override {
    require_stream();
    return true;
  }

 private:
  void write(const MessageHeader& header, std::span<const std::byte> values) noexcept {
    const size_t slices = stream_->layout().slices;
    if (slices == 1) shm::begin_write(*stream_);
    copy_into_stream(values, stream_->slice(slice_), values.size());
    if (slices > 1) shm::begin_write(*stream_);
    shm::finish_write(
        *stream_,
        {.frame = next_count(header.frame), .time_ns = header.time_ns, .writer_pid = pid_, .slice = slice_});
    slice_ = (slice_ + 1) % slices;
    // The next frame's stores may be non-temporal, and must not overtake the counter.
    shm::fence(std::memory_order_seq_cst);
  }

  // The stream's counter must always rise, or a reader could miss a frame or a tear. It is the camera's own
  // where that allows, and keeps the camera's gaps, so that the daemon counts lost frames.
  uint64_t next_count(uint64_t frame) noexcept {
    const uint64_t count = shm::load_shared(stream_->header().frames);
    const std::optional<uint64_t> last = std::exchange(last_frame_, frame);
    if (!last) return std::max(frame, count + 1);
    return count + (frame > *last ? frame - *last : 1);
  }

  void attach() {
    stream_.reset();  // first, since its lock would keep us out of the same file
    last_frame_.reset();
    try {
      stream_ = open_or_create();
      slice_ = (shm::load_shared(stream_->header().last_slice) + 1) % stream_->layout().slices;
    } catch (const shm::Unusable& refusal) {
      problem_ = refusal.what();
    }
  }

  std::unique_ptr<shm::Stream> open_or_create() const {
    auto stream = shm::Stream::open(file_, shm::Access::write);
    if (!stream) {
      shm::UnnamedStream unnamed(file_);
      stream = unnamed.make(shape_, kRingSlices);
      if (!unnamed.publish())
        throw shm::Unusable("found that another process has just created or removed it");
    }
    const shm::Layout& layout = stream->layout();
    if (layout.dtype == shape_.dtype && layout.width == shape_.width && layout.height == shape_.height)
      return stream;
    throw shm::Unusable(fmt::format("found {}, expected {}",
                                    shape_text(layout.width, layout.height, layout.dtype),
                                    shape_text(shape_.width, shape_.height, shape_.dtype)));
  }

  void require_stream() const {
    if (!stream_) throw InputError(file_.string(), {}, problem_);
  }

  const std::filesystem::path file_;
  const MessageHeader shape_;
  const int32_t pid_ = getpid();
  std::unique_ptr<shm::Stream> stream_;
  std::string problem_;  // why there is no stream
  size_t slice_ = 0;     // of the next frame
  std::optional<uint64_t> last_frame_;
  int64_t next_check_ns_ = 0;
};

}  // namespace

std::unique_ptr<FrameOutput> open_stream_output(const LinkSetup& setup) {
  return std::make_unique<StreamOutput>(setup);
}

}  // namespace aortc::driver
