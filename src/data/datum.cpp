#include "data/datum.hpp"

#include <fmt/core.h>

#include <limits>

#include "lungo/error.hpp"
#include "proto/datum.pb.h"

namespace lungo {
namespace {

constexpr std::size_t kMaxRecordBytes = std::numeric_limits<int>::max();  // Protobuf's limit.

Error not_a_datum(std::string_view record) {
  pb::AnnotatedDatum annotated;
  if (record.size() <= kMaxRecordBytes &&
      annotated.ParseFromArray(record.data(), static_cast<int>(record.size())) &&
      annotated.datum().has_data()) {
    return Error("it is an AnnotatedDatum, made for a detector",
                 "name an LMDB with one label for each image");
  }
  return Error("it is not a Datum");
}

}  // namespace

Datum parse_datum(std::string_view record) {
  pb::Datum message;
  if (record.size() > kMaxRecordBytes ||
      !message.ParseFromArray(record.data(), static_cast<int>(record.size())) ||
      (message.data().empty() && message.float_data().empty())) {
    throw not_a_datum(record);
  }
  Datum datum{.bytes = std::move(*message.mutable_data()),
              .label = message.label(),
              .encoded = message.encoded()};
  if (datum.encoded) return datum;

  if (datum.bytes.empty()) {
    datum.floats.assign(message.float_data().begin(), message.float_data().end());
  }
  const auto count = static_cast<Index>(datum.bytes.size() + datum.floats.size());
  const Index plane = Index{message.height()} * message.width();
  if (message.height() <= 0 || plane <= 0 || plane > count || plane * message.channels() != count) {
    throw Error(fmt::format("it says that it is {}x{}x{}, but holds {} values", message.channels(),
                            message.height(), message.width(), count));
  }
  datum.shape = {message.channels(), message.height(), message.width()};
  return datum;
}

std::string serialize(const Datum& datum) {
  pb::Datum message;
  if (!datum.encoded) {
    message.set_channels(static_cast<int>(datum.shape[0]));
    message.set_height(static_cast<int>(datum.shape[1]));
    message.set_width(static_cast<int>(datum.shape[2]));
  }
  if (!datum.bytes.empty()) message.set_data(datum.bytes);
  message.mutable_float_data()->Add(datum.floats.begin(), datum.floats.end());
  message.set_label(datum.label);
  message.set_encoded(datum.encoded);
  return message.SerializeAsString();
}

Image image_in(const Datum& datum, int channels) {
  if (datum.encoded) return decode_image(datum.bytes, channels).image;
  if (datum.bytes.empty() || (datum.shape[0] != 1 && datum.shape[0] != 3)) {
    throw Error(fmt::format("it holds {} of shape {}, which is no image",
                            datum.bytes.empty() ? "floats" : "bytes", datum.shape.str()));
  }
  const auto stored = static_cast<int>(datum.shape[0]);
  return with_channels(image_from_planes(datum.bytes, datum.shape[2], datum.shape[1], stored),
                       channels == 0 ? stored : channels);
}

Datum raw_datum(const Image& image, int label) {
  return {.shape = {image.channels, image.height, image.width},
          .bytes = planes_of(image),
          .label = label};
}

}  // namespace lungo
