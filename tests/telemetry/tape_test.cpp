#include "telemetry/recording/tape.hpp"

#include <algorithm>
#include <thread>

#include "tests/support/catch.hpp"

namespace aortc {
namespace {

// Group n has a length of its own, and every byte of it is n.
size_t bytes_of_group(uint64_t number) { return 1 + number * 997 % 9000; }

void write_group(Tape& tape, uint64_t number) {
  tape.append({RecordKind::pixels}, std::vector(bytes_of_group(number), static_cast<std::byte>(number)));
  const Step step{.sequence = number};
  tape.append({RecordKind::step}, std::as_bytes(std::span(&step, 1)));
  tape.commit();
}

// Their numbers, with 0 for one that is not as it was written.
std::vector<uint64_t> groups_in(std::span<const std::byte> records) {
  std::vector<uint64_t> numbers;
  while (!records.empty()) {
    const auto pixels = next_record(records).values;
    const uint64_t number = next_record(records).as<Step>().sequence;
    const bool whole =
        std::ranges::equal(pixels, std::vector(bytes_of_group(number), static_cast<std::byte>(number)));
    numbers.push_back(whole ? number : 0);
  }
  return numbers;
}

}  // namespace

TEST_CASE("a tape gives whole groups across its seam, and says when they are overwritten") {
  Tape tape(1 << 16);
  uint64_t position = 0;
  for (uint64_t number = 1; number < 100; number += 2) {
    write_group(tape, number);
    write_group(tape, number + 1);
    std::vector<std::byte> records;
    position = tape.read(position, position + 1, {}, records).value_or(0);
    CHECK(groups_in(records) == std::vector{number});
    position = tape.read(position, tape.end(), {}, records).value_or(0);
    CHECK(groups_in(records) == std::vector{number, number + 1});
  }
  std::vector<std::byte> records;
  CHECK_FALSE(tape.read(0, tape.end(), {}, records));
  CHECK_FALSE(tape.read(tape.end() + 16, tape.end() + 32, {}, records));
  CHECK(records.empty());
}

TEST_CASE("a group of over half the tape is dropped whole") {
  Tape tape(1 << 16);
  tape.append({RecordKind::slopes}, std::vector<std::byte>(100));
  tape.append({RecordKind::pixels}, std::vector<std::byte>(1 << 15));
  CHECK_FALSE(tape.commit());
  write_group(tape, 7);
  std::vector<std::byte> records;
  CHECK(tape.read(0, tape.end(), {}, records));
  CHECK(groups_in(records) == std::vector<uint64_t>{7});
}

TEST_CASE("a reader that the writer keeps overtaking never gets a torn group") {
  Tape tape(1 << 16);
  std::atomic<bool> done = false;
  std::jthread writer([&] {
    for (uint64_t number = 1; !done; ++number) write_group(tape, number);
  });
  size_t torn = 0;
  for (size_t groups = 0, overruns = 0; groups < 2000 || overruns < 200;) {
    const uint64_t from = tape.end();
    // Close to being overwritten, which is where a copy can tear.
    while (tape.end() - from < tape.capacity() * 3 / 4) std::this_thread::yield();
    std::vector<std::byte> records;
    if (!tape.read(from, tape.end(), {}, records)) {
      ++overruns;
      ++groups;  // on one core every read may be overtaken
    }
    const auto numbers = groups_in(records);
    groups += numbers.size();
    torn += static_cast<size_t>(std::ranges::count(numbers, 0));
  }
  done = true;
  CHECK(torn == 0);
}

}  // namespace aortc
