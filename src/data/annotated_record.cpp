#include "data/annotated_record.hpp"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>

#include <cmath>
#include <limits>
#include <map>

#include "lungo/error.hpp"
#include "proto/datum.pb.h"

namespace lungo {
namespace {

// Field 1, with a length. A Datum starts with another tag, since its field 1 is a number.
constexpr std::uint32_t kDatumTag = 0x0A;

struct Parts {
  std::string_view datum;
  std::string_view rest;
};

// Protobuf writes fields in the order of their numbers, so the image comes first.
std::optional<Parts> parts_of(std::string_view record) {
  if (record.size() > static_cast<std::size_t>(std::numeric_limits<int>::max())) return {};
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const std::uint8_t*>(record.data()), static_cast<int>(record.size()));
  std::uint32_t length = 0;
  if (stream.ReadTag() != kDatumTag || !stream.ReadVarint32(&length)) return {};
  record.remove_prefix(stream.CurrentPosition());
  if (length > record.size()) return {};
  return Parts{record.substr(0, length), record.substr(length)};
}

Mask mask_in(const pb::RunLengths& stored) {
  if (Index{stored.width()} * stored.height() > kMaxImagePixels)
    throw Error(fmt::format("it says that a mask is {}x{}", stored.width(), stored.height()));
  return Mask::from_runs({stored.run().begin(), stored.run().end()}, stored.width(),
                         stored.height());
}

Object object_in(const pb::Annotation& stored, int label) {
  const pb::NormalizedBBox& box = stored.bbox();
  if (!std::isfinite(box.xmin() + box.ymin() + box.xmax() + box.ymax()))
    throw Error("a corner of one of its boxes is not a finite number");
  Object object{.label = label,
                .instance = stored.instance_id(),
                .box = {box.xmin(), box.ymin(), box.xmax(), box.ymax()},
                .difficult = box.difficult() || stored.crowd(),
                .crowd = stored.crowd()};
  for (const pb::Polygon& polygon : stored.polygon())
    object.polygons.emplace_back(polygon.coordinate().begin(), polygon.coordinate().end());
  if (stored.has_mask()) object.mask = mask_in(stored.mask());
  if (stored.xywh_size() == 4)
    object.xywh = {{stored.xywh(0), stored.xywh(1), stored.xywh(2), stored.xywh(3)}};
  if (stored.has_area()) object.area = stored.area();
  return object;
}

void store(const Object& object, pb::Annotation& stored) {
  pb::NormalizedBBox& box = *stored.mutable_bbox();
  box.set_xmin(object.box.xmin);
  box.set_ymin(object.box.ymin);
  box.set_xmax(object.box.xmax);
  box.set_ymax(object.box.ymax);
  box.set_difficult(object.difficult || object.crowd);
  if (object.crowd) stored.set_crowd(true);
  for (const Polygon& polygon : object.polygons)
    stored.add_polygon()->mutable_coordinate()->Add(polygon.begin(), polygon.end());
  if (object.mask) {
    stored.mutable_mask()->set_width(object.mask->width);
    stored.mutable_mask()->set_height(object.mask->height);
    stored.mutable_mask()->mutable_run()->Add(object.mask->runs.begin(), object.mask->runs.end());
  }
  if (object.xywh) stored.mutable_xywh()->Add(object.xywh->begin(), object.xywh->end());
  if (object.area) stored.set_area(*object.area);
}

Parts require_parts(std::string_view record) {
  if (const std::optional<Parts> parts = parts_of(record)) return *parts;
  pb::Datum datum;
  if (record.size() < static_cast<std::size_t>(std::numeric_limits<int>::max()) &&
      datum.ParseFromArray(record.data(), static_cast<int>(record.size())) && datum.has_data()) {
    throw Error("it is a Datum, with one label and no boxes",
                "convert a dataset with boxes, or read this one with a Data layer");
  }
  throw Error("it is not an AnnotatedDatum");
}

}  // namespace

Mask Object::outline(int width, int height) const {
  return mask ? *mask : Mask::from_polygons(polygons, width, height);
}

bool is_annotated(std::string_view record) {
  return parts_of(record).has_value();
}

AnnotatedRecord parse_annotations(std::string_view record) {
  const std::string_view rest = require_parts(record).rest;
  pb::AnnotatedDatum message;
  if (!message.ParseFromArray(rest.data(), static_cast<int>(rest.size())))
    throw Error("it is not an AnnotatedDatum");
  AnnotatedRecord parsed{.width = message.width(),
                         .height = message.height(),
                         .image_id = message.image_id(),
                         .file_name = message.file_name()};
  if (parsed.width < 0 || parsed.height < 0 ||
      Index{parsed.width} * parsed.height > kMaxImagePixels) {
    throw Error(fmt::format("it says that its image is {}x{}", parsed.width, parsed.height));
  }
  for (const pb::AnnotationGroup& group : message.annotation_group()) {
    for (const pb::Annotation& stored : group.annotation())
      parsed.objects.push_back(object_in(stored, group.group_label()));
  }
  return parsed;
}

AnnotatedRecord parse_annotated(std::string_view record) {
  AnnotatedRecord parsed = parse_annotations(record);
  parsed.datum = parse_datum(require_parts(record).datum);
  return parsed;
}

std::string serialize(const AnnotatedRecord& record) {
  pb::AnnotatedDatum message;
  message.mutable_datum()->ParseFromString(serialize(record.datum));
  message.set_type(pb::AnnotatedDatum::BBOX);
  std::map<int, pb::AnnotationGroup*> groups;
  for (const Object& object : record.objects) {
    pb::AnnotationGroup*& group = groups[object.label];
    if (group == nullptr) group = message.add_annotation_group();
    group->set_group_label(object.label);
    pb::Annotation& stored = *group->add_annotation();
    stored.set_instance_id(group->annotation_size() - 1);
    store(object, stored);
  }
  if (record.width > 0) {
    message.set_width(record.width);
    message.set_height(record.height);
  }
  if (!record.image_id.empty()) message.set_image_id(record.image_id);
  if (!record.file_name.empty()) message.set_file_name(record.file_name);
  return message.SerializeAsString();
}

}  // namespace lungo
