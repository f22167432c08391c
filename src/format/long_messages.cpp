#include "format/long_messages.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <array>
#include <bit>
#include <filesystem>

#include "base/files.hpp"
#include "proto/blob.pb.h"

namespace lungo {
namespace {

namespace io = google::protobuf::io;
using Wire = google::protobuf::internal::WireFormatLite;

static_assert(std::endian::native == std::endian::little, "floats are written as they lie");
constexpr Index kBytesInFloat = sizeof(float);

std::string header(int field, Index length) {
  std::array<std::uint8_t, 16> bytes{};
  std::uint8_t* end = Wire::WriteTagToArray(field, Wire::WIRETYPE_LENGTH_DELIMITED, bytes.data());
  return {bytes.data(), io::CodedOutputStream::WriteVarint64ToArray(length, end)};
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
  message.add(pb::BlobProto::kDataFieldNumber,
              blob.fetch ? blob.shape.count() : std::ssize(blob.values),
              blob.fetch ? blob.fetch : fetch_from(blob.values));
  message.add(pb::BlobProto::kDiffFieldNumber, std::ssize(blob.diff), fetch_from(blob.diff));
  message.add(after);
  return message;
}

bool read_long_message(const std::string& path, std::initializer_list<int> long_fields,
                       const std::function<bool(int field, std::string bytes)>& take,
                       google::protobuf::MessageLite& rest) {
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
  {
    io::StringOutputStream stream(&others);
    io::CodedOutputStream out(&stream);
    while (const std::uint32_t tag = in.ReadTag()) {
      const int field = Wire::GetTagFieldNumber(tag);
      const bool is_long = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED &&
                           std::ranges::count(long_fields, field) > 0;
      if (is_long && !take) {
        if (!Wire::SkipField(&in, tag)) return false;
        continue;
      }
      std::string bytes;
      if (is_long ? !Wire::ReadBytes(&in, &bytes) || !take(field, std::move(bytes))
                  : !Wire::SkipField(&in, tag, &out)) {
        return false;
      }
    }
  }
  return in.ConsumedEntireMessage() && rest.ParseFromString(others);
}

}  // namespace lungo
