#include "format/long_messages.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>

#include <algorithm>
#include <bit>
#include <filesystem>

#include "base/files.hpp"
#include "proto/blob.pb.h"

namespace lungo {
namespace {

namespace io = google::protobuf::io;

// A tag is a field's number above three bits of these. Caffe's files have no groups.
enum WireType : std::uint32_t { kVarint = 0, kFixed64 = 1, kWithLength = 2, kFixed32 = 5 };

static_assert(std::endian::native == std::endian::little, "floats are written as they lie");
constexpr Index kBytesInFloat = sizeof(float);

std::string varint(std::uint64_t value) {
  std::uint8_t bytes[10];
  return {bytes, io::CodedOutputStream::WriteVarint64ToArray(value, bytes)};
}

std::string header(int field, Index length) {
  return varint(field << 3 | kWithLength) + varint(length);
}

FetchValues fetch_from(std::span<const float> values) {
  return [values](Index first, std::span<float> to) {
    std::ranges::copy(values.subspan(first, to.size()), to.begin());
  };
}

}  // namespace

void LongMessage::add(const google::protobuf::MessageLite& fields) {
  parts_.push_back({fields.SerializeAsString()});
}

void LongMessage::add(int field, const LongMessage& nested) {
  parts_.push_back({header(field, nested.size())});
  parts_.insert(parts_.end(), nested.parts_.begin(), nested.parts_.end());
}

void LongMessage::add(int field, Index count, FetchValues fetch) {
  if (count > 0) parts_.push_back({header(field, count * kBytesInFloat), count, std::move(fetch)});
}

Index LongMessage::size() const {
  Index bytes = 0;
  for (const Part& part : parts_) bytes += std::ssize(part.bytes) + part.floats * kBytesInFloat;
  return bytes;
}

void LongMessage::write(const std::string& path, const Replaces& replaces) const {
  if (size() > kMostMessageBytes) {
    throw Error(fmt::format("cannot write `{}`: Caffe's format holds at most 2 GiB", path),
                "use a net with fewer weights");
  }
  FileWriter file(path, replaces);
  for (const Part& part : parts_) {
    file.write(part.bytes);
    fetch_in_chunks(part.floats, part.fetch, [&](std::span<const float> chunk) {
      file.write({reinterpret_cast<const char*>(chunk.data()), chunk.size_bytes()});
    });
  }
  file.commit();
}

// In the order of the fields' numbers, as Caffe writes them.
LongMessage message_of(const StoredBlob& blob) {
  pb::BlobProto before;
  pb::BlobProto after;
  if (blob.four_axes) {
    before.set_num(static_cast<int>(blob.shape[0]));
    before.set_channels(static_cast<int>(blob.shape[1]));
    before.set_height(static_cast<int>(blob.shape[2]));
    before.set_width(static_cast<int>(blob.shape[3]));
  } else {
    after.mutable_shape()->mutable_dim()->Add(blob.shape.begin(), blob.shape.end());
  }
  LongMessage message;
  message.add(before);
  if (!blob.bytes.empty()) {
    after.mutable_int8_data()->assign(blob.bytes.begin(), blob.bytes.end());
    after.mutable_int8_scale()->Add(blob.scales.begin(), blob.scales.end());
    message.add(after);
    return message;
  }
  message.add(pb::BlobProto::kDataFieldNumber,
              blob.fetch ? blob.shape.count() : std::ssize(blob.values),
              blob.fetch ? blob.fetch : fetch_from(blob.values));
  message.add(pb::BlobProto::kDiffFieldNumber, std::ssize(blob.diff), fetch_from(blob.diff));
  message.add(after);
  return message;
}

bool read_long_message(const std::string& path, std::initializer_list<int> long_fields,
                       const std::function<bool(int field, std::string bytes)>& take,
                       google::protobuf::MessageLite& rest, Index* missing) {
  constexpr int kBufferBytes = 1 << 18;
  std::error_code failure;
  const std::uintmax_t size = std::filesystem::file_size(path, failure);
  const int descriptor =
      failure || size > kMostMessageBytes ? -1 : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  io::FileInputStream file(descriptor, kBufferBytes);
  file.SetCloseOnDelete(true);
  io::CodedInputStream in(&file);
  in.PushLimit(static_cast<int>(size));

  std::string others;
  while (const std::uint32_t tag = in.ReadTag()) {
    const int field = static_cast<int>(tag >> 3);
    const std::uint32_t type = tag & 7;
    const bool has_varint = type == kVarint || type == kWithLength;
    std::uint64_t number = type == kFixed64 ? 8 : 4;
    if (field == 0 ||
        !(has_varint ? in.ReadVarint64(&number) : type == kFixed64 || type == kFixed32))
      return false;
    const bool is_long = type == kWithLength && std::ranges::count(long_fields, field) > 0;
    if (type != kVarint && number > kMostMessageBytes) return false;
    const int length = type == kVarint ? 0 : static_cast<int>(number);
    if (const Index left = static_cast<Index>(size) - in.CurrentPosition(); length > left) {
      if (is_long && missing != nullptr) *missing = length - left;
      return false;
    }
    std::string bytes;
    if (!(is_long && !take ? in.Skip(length) : in.ReadString(&bytes, length))) return false;
    if (!is_long) {
      others += varint(tag) + (has_varint ? varint(number) : "") + bytes;
    } else if (take && !take(field, std::move(bytes))) {
      return false;
    }
  }
  return in.ConsumedEntireMessage() && rest.ParseFromString(others);
}

}  // namespace lungo
