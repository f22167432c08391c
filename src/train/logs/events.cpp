#include "train/logs/events.hpp"

#include <bit>
#include <cstdint>

#include "base/text.hpp"
#include "proto/tensorboard.pb.h"

namespace lungo {
namespace {

// CRC-32C, which zlib lacks, turned and shifted as the format wants it.
std::uint32_t masked_checksum(std::string_view bytes) {
  std::uint32_t sum = ~0U;
  for (const unsigned char byte : bytes) {
    sum ^= byte;
    for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1) ^ ((sum & 1) * 0x82F63B78U);
  }
  return std::rotr(~sum, 15) + 0xA282EAD8U;
}

template <typename T>
std::string bytes_of(T value) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string record_of(pb::BoardEvent& event, double time, int step) {
  event.set_time(time);
  event.set_step(step);
  const std::string bytes = event.SerializeAsString();
  const std::string length = bytes_of<std::uint64_t>(bytes.size());
  return length + bytes_of(masked_checksum(length)) + bytes + bytes_of(masked_checksum(bytes));
}

}  // namespace

std::string first_events(double time) {
  pb::BoardEvent version;
  version.set_file_version("brain.Event:2");
  pb::BoardEvent start;
  start.mutable_session()->set_starts(true);
  return record_of(version, time, 0) + record_of(start, time, 0);
}

std::string event_of(const LogEntry& entry) {
  pb::BoardEvent event;
  pb::BoardEvent::Summary& summary = *event.mutable_summary();
  for (const Scalar& scalar : entry.scalars()) {
    pb::BoardEvent::Summary::Value& value = *summary.add_value();
    value.set_tag(visible(scalar.tag));
    value.set_number(static_cast<float>(scalar.value));
  }
  return record_of(event, entry.time, entry.iteration);
}

}  // namespace lungo
