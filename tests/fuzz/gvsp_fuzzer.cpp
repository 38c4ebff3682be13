// A GigE Vision camera's packets, lost, repeated, reordered and damaged, through the assembler and the
// intake.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "daemon/loop/intake.hpp"
#include "tests/fuzz/buffer_engine.hpp"
#include "transport/genicam/gvsp/frame_assembler.hpp"

namespace aortc::gvsp {
namespace {

constexpr FrameFormat kFormat{3, 5, DataType::uint16};
constexpr size_t kPayloadBytes = 8;

// Differs between any two frames that are near, and between any two pixels of one.
uint16_t pixel_of(uint64_t frame, size_t at) { return static_cast<uint16_t>((frame * 16 + at) % 4096); }

std::string image_of(uint64_t frame, bool is_packed) {
  const size_t pixel_bits = is_packed ? 12 : 16;
  std::string image((kFormat.pixels() * pixel_bits + 7) / 8, 0);
  for (size_t bit = 0; bit < kFormat.pixels() * pixel_bits; ++bit) {
    const int is_set = pixel_of(frame, bit / pixel_bits) >> (bit % pixel_bits) & 1;
    image[bit / 8] = static_cast<char>(image[bit / 8] | is_set << (bit % 8));
  }
  return image;
}

template <size_t kSize>
std::string text_of(const std::array<std::byte, kSize>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), kSize};
}

class FuzzedCamera final : public Source {
 public:
  FuzzedCamera(FuzzedDataProvider& input, bool honest) : input_(input), honest_(honest) {
    facts_.packet_bytes = honest || input.ConsumeBool()
                              ? kIpAndUdpBytes + kStandardHeaderBytes + kPayloadBytes
                              : input.ConsumeIntegral<uint16_t>();
    facts_.ticks_per_s = input.ConsumeIntegral<uint64_t>();
  }

  bool receive(Delivery& delivery) noexcept override {
    while (!assembler_.has_verdict() && input_.ConsumeIntegral<uint8_t>() > 40) {
      const std::string packet = next_packet();
      size_t bytes = 0;
      for (const std::span<std::byte> part : assembler_.room()) {
        if (!part.empty()) bytes += packet.copy(reinterpret_cast<char*>(part.data()), part.size(), bytes);
      }
      assembler_.take_packet(bytes, arrived_ns_ += kMillisecondNs);
    }
    return assembler_.deliver(delivery);
  }
  void keep() noexcept override { assembler_.keep(); }
  void prepare(std::span<std::byte> frame_buffer) noexcept override { assembler_.offer(frame_buffer); }

 private:
  // Mostly it is the one that is due.
  std::string next_packet() {
    using enum PacketHeader::Content;
    const uint8_t choice = input_.ConsumeIntegral<uint8_t>();
    if (!honest_ && choice > 200) return input_.ConsumeRandomLengthString(100);
    if (choice % 16 == 1) frame_ = input_.ConsumeIntegralInRange<uint64_t>(1, 40);
    if (choice % 16 == 2) packet_ = input_.ConsumeIntegralInRange<uint32_t>(0, 6);
    const bool is_packed = frame_ % 2 == 0;
    const std::string image = image_of(frame_, is_packed);
    const uint32_t id = packet_++;
    std::string packet;
    if (id == 0) {
      const ImageLayout layout{pixel_format_named(is_packed ? "Mono12p" : "Mono16"), kFormat.width,
                               kFormat.height};
      packet = text_of(PacketHeader{leader, frame_, id}.bytes()) + text_of(Leader{frame_, layout}.bytes());
    } else if (const size_t at = (id - 1) * kPayloadBytes; at < image.size()) {
      packet = text_of(PacketHeader{payload, frame_, id}.bytes()) + image.substr(at, kPayloadBytes);
    } else {
      packet = text_of(PacketHeader{trailer, frame_++, id}.bytes());
      packet_ = 0;
    }
    if (choice % 16 == 3) packet.resize(input_.ConsumeIntegralInRange<size_t>(0, 60), '\xff');
    if (!honest_ && choice % 16 == 4)
      packet[choice / 16 * 3 % packet.size()] = input_.ConsumeIntegral<char>();
    return packet;
  }

  FuzzedDataProvider& input_;
  const bool honest_;
  StreamFacts facts_;
  FrameAssembler assembler_{facts_, 0, 1000};
  uint64_t frame_ = 1;
  uint32_t packet_ = 0;
  int64_t arrived_ns_ = kSecondNs;
};

// Unless bytes are changed, every frame that is handed on must be one frame's pixels.
void fuzz_camera(FuzzedDataProvider& input) {
  static auto* const report = new LoopReport;
  const bool honest = input.ConsumeBool();
  FuzzedCamera camera(input, honest);
  Intake intake(camera, 0, *report);
  auto engine = std::make_unique<BufferEngine>(kFormat.bytes());
  while (input.remaining_bytes() > 0) {
    const uint8_t choice = input.ConsumeIntegral<uint8_t>();
    if (choice > 240) intake.abandon_before(std::numeric_limits<int64_t>::max());
    if (choice > 248) {
      camera.prepare({});
      engine = std::make_unique<BufferEngine>(kFormat.bytes());
    }
    const std::span<std::byte> frame = engine->buffers().frames[0];
    if (!intake.gathering()) camera.prepare(choice > 220 && choice <= 240 ? std::span<std::byte>() : frame);
    const auto arrival = intake.poll(kFormat, kMillisecondNs, engine.get());
    for (size_t at = 0; honest && arrival && at < kFormat.pixels(); ++at) {
      if (reinterpret_cast<const uint16_t*>(frame.data())[at] != pixel_of(arrival->frame, at)) std::abort();
    }
  }
}

}  // namespace
}  // namespace aortc::gvsp

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  aortc::gvsp::fuzz_camera(input);
  return 0;
}
