#include "eval/stored_images.hpp"

#include <fmt/core.h>

#include "data/annotated_record.hpp"
#include "data/class_names.hpp"
#include "data/image_files.hpp"
#include "layer/registry.hpp"

namespace lungo {

StoredImages::StoredImages(const Params& layer)
    : has_objects_(role_of(layer) == LayerRole::kObjectDatabase) {
  if (role_of(layer) == LayerRole::kImageList) {
    const Params list = layer.child("image_data_param");
    files_ = read_image_list(list.path("source"), list.path("root_folder"));
  } else {
    const std::string path = layer.child("data_param").path("source");
    database_.emplace(path);
    class_names_ = class_names_of(path);
  }
}

std::optional<Image> StoredImages::image(Index record) const {
  if (!database_ && record >= std::ssize(files_)) return std::nullopt;  // The list has been edited.
  try {
    if (!database_) return image_in(ImageFiles({files_[record]}).read(0));
    const auto stored = database_->record(record);
    return image_in(has_objects_ ? parse_annotated(stored.value).datum : parse_datum(stored.value));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string StoredImages::name(Index record) const {
  std::string name = record < std::ssize(files_) ? files_[record].name : "";
  if (database_) {
    const auto stored = database_->record(record);
    if (has_objects_) name = parse_annotations(stored.value).file_name;
    // Caffe's keys are a number, and then the name.
    const std::size_t digits = stored.key.find_first_not_of("0123456789");
    if (name.empty() && digits != std::string::npos && stored.key[digits] == '_')
      name = stored.key.substr(digits + 1);
  }
  return name.empty() ? fmt::format("record {}", record) : name;
}

}  // namespace lungo
