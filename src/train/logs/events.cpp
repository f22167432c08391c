#include "train/logs/events.hpp"

#include <google/protobuf/unknown_field_set.h>

#include <bit>
#include <cstdint>

#include "base/text.hpp"

namespace lungo {
namespace {

using Fields = google::protobuf::UnknownFieldSet;

// The numbers of the few fields that are written, of Event and of the messages inside it.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };
enum ValueField { kTag = 1, kSimpleValue = 2 };
constexpr int kValueOfSummary = 1;
constexpr int kStatusOfSession = 1;
constexpr int kStatusStart = 1;

// CRC-32C, which zlib lacks, turned and shifted as the format wants it.
std::uint32_t masked_checksum(std::string_view bytes) {
  std::uint32_t sum = ~0U;
  for (const unsigned char byte : bytes) {
    sum ^= byte;
    for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1) ^ ((sum & 1) * 0x82F63B78U);
  }
  return std::rotr(~sum, 15) + 0xA282EAD8U;
}

std::string little_endian(std::uint64_t value, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

std::string checksummed(const std::string& bytes) {
  return bytes + little_endian(masked_checksum(bytes), 4);
}

std::string record_of(Fields& event, double time, int step) {
  event.AddFixed64(kWallTime, std::bit_cast<std::uint64_t>(time));
  event.AddVarint(kStep, step);
  std::string bytes;
  event.SerializeToString(&bytes);
  return checksummed(little_endian(bytes.size(), 8)) + checksummed(bytes);
}

void add_message(Fields& outer, int number, const Fields& inner) {
  inner.SerializeToString(outer.AddLengthDelimited(number));
}

}  // namespace

std::string first_events(double time) {
  Fields version;
  *version.AddLengthDelimited(kFileVersion) = "brain.Event:2";
  Fields session;
  session.AddVarint(kStatusOfSession, kStatusStart);
  Fields start;
  add_message(start, kSessionLog, session);
  return record_of(version, time, 0) + record_of(start, time, 0);
}

std::string event_of(const LogEntry& entry) {
  Fields summary;
  for (const Scalar& scalar : entry.scalars()) {
    Fields value;
    *value.AddLengthDelimited(kTag) = visible(scalar.tag);
    value.AddFixed32(kSimpleValue, std::bit_cast<std::uint32_t>(static_cast<float>(scalar.value)));
    add_message(summary, kValueOfSummary, value);
  }
  Fields event;
  add_message(event, kSummary, summary);
  return record_of(event, entry.time, entry.iteration);
}

}  // namespace lungo
