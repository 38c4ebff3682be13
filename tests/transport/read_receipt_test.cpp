// When a stream's driver counts as having read the last write, and when it is posted again.
#include "transport/shm/read_receipt.hpp"

#include <semaphore.h>

#include <thread>

#include "base/clock.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "transport/shm/driver_claim.hpp"
#include "transport/shm/unnamed_stream.hpp"

namespace aortc {
namespace {

// The test plays the driver on the first semaphore, whose word glibc divides into posts and sleepers.
struct DrivenStream {
  static constexpr int64_t kLateNs = kSecondNs;

  uint64_t& word() const { return stream->at<shm::Semaphore>(stream->layout().semaphores_at)->word; }
  uint32_t take_posts() const { return static_cast<uint32_t>(std::exchange(word(), 0)); }
  void write() {
    shm::post_semaphores(*stream, 1);
    receipt.note_write();
  }
  void show_spinning() {
    write();
    REQUIRE(take_posts() == 1);
    REQUIRE_FALSE(receipt.confirm(*stream, true, 0));
    REQUIRE(take_posts() == 0);
    REQUIRE_FALSE(receipt.confirm(*stream, true, kLateNs));
  }

  const InScratchDirectory folder;
  shm::UnnamedStream unnamed{folder.here + "/dm.im.shm"};
  const std::unique_ptr<shm::Stream> stream = unnamed.make(whole_array_header(DataType::float32, 1, 1));
  shm::ReadReceipt receipt{0};
};

}  // namespace

TEST_CASE_METHOD(DrivenStream,
                 "a driver has read the last write once it has taken its post and really sleeps") {
  write();
  CHECK_FALSE(receipt.has_finished_reading(*stream));
  CHECK(take_posts() == 1);
  CHECK_FALSE(receipt.has_finished_reading(*stream));
  word() += shm::kOneSleeper;  // as a driver that was killed in its sleep leaves it
  CHECK_FALSE(receipt.has_finished_reading(*stream));

  std::jthread driver([&] { sem_wait(reinterpret_cast<sem_t*>(&word())); });
  for (const int64_t end_ns = steady_ns() + 30 * kSecondNs; steady_ns() < end_ns;) {
    if (receipt.has_finished_reading(*stream)) break;
  }
  CHECK(receipt.has_finished_reading(*stream));
  write();
  driver.join();
  CHECK_FALSE(receipt.has_finished_reading(*stream));
}

TEST_CASE_METHOD(DrivenStream, "a driver that stays awake must take a second post, however long that takes") {
  show_spinning();
  CHECK_FALSE(receipt.confirm(*stream, true, 1000 * kLateNs));
  CHECK(take_posts() == 1);
  CHECK(receipt.confirm(*stream, true, 1000 * kLateNs));
  CHECK(take_posts() == 0);
}

TEST_CASE_METHOD(DrivenStream, "second posts come ahead of the next frame only while they are needed") {
  show_spinning();
  take_posts();
  for (const bool needed : {true, true, false}) {
    write();
    receipt.confirm_ahead(*stream);
    CHECK(take_posts() == 1);
    receipt.confirm_ahead(*stream);
    CHECK(take_posts() == 1);
    if (needed) CHECK(receipt.confirm(*stream, true, kLateNs));
  }
  write();
  take_posts();
  receipt.confirm_ahead(*stream);
  CHECK(take_posts() == 0);
}

TEST_CASE_METHOD(DrivenStream,
                 "a driver that reads first is done once it has taken its post, though it spins") {
  constexpr size_t kLast = 9;
  shm::ReadReceipt of_last(kLast);
  shm::DriverClaim claim(*stream);
  write();
  CHECK_FALSE(of_last.has_finished_reading(*stream));
  claim.take_posts(1);
  CHECK(of_last.has_finished_reading(*stream));
  CHECK_FALSE(shm::state_of_semaphore(*stream, kLast).has_sleeper);

  // A reader that takes over from a driver that was killed does not inherit its mark.
  stream->at<int32_t>(stream->layout().readers_at)[kLast] = getpid() + 1;
  of_last.note_write();
  CHECK_FALSE(of_last.has_finished_reading(*stream));
}

TEST_CASE_METHOD(DrivenStream, "an increment is never posted twice") {
  write();
  take_posts();
  CHECK_FALSE(receipt.confirm(*stream, false, 0));
  CHECK(receipt.confirm(*stream, false, kLateNs));
  write();
  take_posts();
  receipt.confirm_ahead(*stream);
  CHECK(take_posts() == 0);
}

}  // namespace aortc
