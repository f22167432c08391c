#include "format/blob_message.hpp"

#include <fmt/core.h>

#include "format/half.hpp"
#include "lungo/error.hpp"
#include "proto/blob.pb.h"

namespace lungo {
namespace {

template <typename Number>
std::vector<float> whole_floats_in(const std::string& bytes) {
  if (bytes.size() % sizeof(Number) != 0) throw Error("a blob ends in the middle of a number");
  return floats_in<Number>(bytes);
}

std::vector<float> scaled_bytes_of(const pb::BlobProto& message) {
  std::vector<float> values = floats_in<std::int8_t>(message.int8_data());
  const int scales = message.int8_scale_size();
  if (scales == 0) return values;
  if (message.shape().dim().empty() || message.shape().dim(0) != scales ||
      values.size() % scales != 0)
    throw Error(fmt::format("a blob has {} scales, which its shape does not call for", scales));
  const std::size_t each = values.size() / scales;
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] *= message.int8_scale(static_cast<int>(i / each));
  return values;
}

std::vector<float> values_of(const pb::BlobProto& message) {
  enum NumberType { kDouble, kFloat, kFloat16 };
  if (message.has_int8_data()) return scaled_bytes_of(message);
  if (!message.data().empty()) return {message.data().begin(), message.data().end()};
  if (!message.has_raw_data()) return {message.double_data().begin(), message.double_data().end()};
  switch (message.raw_data_type()) {
    case kDouble:
      return whole_floats_in<double>(message.raw_data());
    case kFloat:
      return whole_floats_in<float>(message.raw_data());
    case kFloat16:
      return whole_floats_in<Half>(message.raw_data());
    default:
      throw Error(fmt::format("a blob's numbers are of type {}, which is no kind of float",
                              message.raw_data_type()));
  }
}

}  // namespace

StoredBlob from_message(const pb::BlobProto& message, const std::string& path) {
  StoredBlob blob;
  blob.four_axes =
      message.has_num() || message.has_channels() || message.has_height() || message.has_width();
  try {
    const auto& dims = message.shape().dim();
    blob.shape = blob.four_axes
                     ? Shape{message.num(), message.channels(), message.height(), message.width()}
                     : Shape(std::vector<Index>(dims.begin(), dims.end()));
    blob.values = values_of(message);
    if (std::ssize(blob.values) != blob.shape.count()) {
      throw Error(
          fmt::format("a blob of shape {} holds {} values", blob.shape.str(), blob.values.size()));
    }
  } catch (const Error& error) {
    throw Error(fmt::format("`{}` is damaged: {}", path, error.diagnostics().front().message),
                "copy or download the file again");
  }
  blob.diff.assign(message.diff().begin(), message.diff().end());
  return blob;
}

}  // namespace lungo
