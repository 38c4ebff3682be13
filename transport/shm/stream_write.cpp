#include "transport/shm/stream_write.hpp"

#include "transport/shm/semaphores.hpp"
#include "transport/shm/stream_clock.hpp"

namespace aortc::shm {
namespace {

// Updates the slice records and the history that loggers read, in the streams that have them.
void record_write(const Stream& stream, const FinishedWrite& write) noexcept {
  const Layout& layout = stream.layout();
  Header& header = stream.header();
  if (layout.has_slice_records) {
    auto* stamps = stream.at<Stamp>(layout.slice_records_at);
    stamps[write.slice] = header.acquired;
    stamps[layout.slices + write.slice] = header.written;
    auto* counters = stream.at<uint64_t>(layout.slice_records_at + 2 * sizeof(Stamp) * layout.slices);
    store_shared(counters[write.slice], write.frame);
  }
  if (layout.history_depth == 0) return;
  const size_t index = (size_t{load_shared(header.history_index)} + 1) % layout.history_depth;
  const size_t data_bytes = layout.frame_bytes * layout.slices;
  std::memcpy(stream.at<std::byte>(layout.history_at + index * data_bytes), stream.slice(0), data_bytes);
  if (index == 0) store_shared(header.history_cycles, load_shared(header.history_cycles) + 1);
  store_shared(header.history_index, static_cast<uint32_t>(index), std::memory_order_release);
}

}  // namespace

void begin_write(const Stream& stream) noexcept {
  store_shared(stream.header().writing, 1);
  fence(std::memory_order_seq_cst);  // a large copy uses stores that a release does not order
}

void finish_write(const Stream& stream, const FinishedWrite& write) noexcept {
  Header& header = stream.header();
  const StreamClock clock;
  header.written = clock.now();
  header.acquired = write.time_ns > 0 ? clock.stamp_of(write.time_ns) : clock.now();
  record_write(stream, write);
  store_shared(header.last_slice, write.slice);
  store_shared(header.frames, write.frame, std::memory_order_release);
  store_shared(header.writing, 0, std::memory_order_release);
  post_semaphores(stream, write.writer_pid);
}

}  // namespace aortc::shm
