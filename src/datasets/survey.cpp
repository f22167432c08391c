#include "datasets/survey.hpp"

#include <filesystem>
#include <map>
#include <set>

#include "base/progress.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "data/in_order.hpp"
#include "datasets/copies/copies.hpp"

namespace lungo::datasets {
namespace {

// Beside an LMDB, an image of more than 8 bits must look as its copy there would.
DecodedImage decode_to_view(const Datum& datum, const std::optional<PixelRange>& stored) {
  if (!datum.encoded) return {image_in(datum, 3)};
  DecodedImage decoded = decode_image(datum.bytes, 3, kMaxImagePixels, stored);
  if (!decoded.deep_values || stored || decoded.by_own_range) return decoded;
  return decode_image(datum.bytes, 3, kMaxImagePixels,
                      range_for_dataset({&*decoded.deep_values, 1}));
}

// The class of an image with one label comes back by name, since numbers are not known before.
std::pair<SurveyedImage, std::string> look_at(const Collection& collection, Index i,
                                              const ClassTable& classes) {
  SurveyedImage seen;
  std::string subject = collection.describe(i);
  try {
    Datum datum = collection.read(i);
    if (is_image(datum) || collection.has_objects()) {
      const DecodedImage decoded = decode_to_view(datum, collection.stored_range());
      seen.facts = ImageFacts::of(decoded);
      seen.print = fingerprint_of(decoded.image);
    } else {
      datum.label = 0;
      seen.print.hash = content_hash(serialize(datum));
    }
    if (!collection.has_objects()) return {std::move(seen), collection.class_of(i)};
    subject = collection.describe_annotation(i);
    const AnnotatedRecord record =
        collection.record(i, seen.facts.size, seen.facts.orientation, classes, seen.remarks);
    for (const Object& object : record.objects) {
      seen.objects.push_back(
          {object.label - 1, object.box.width(), object.box.height(), object.crowd});
    }
  } catch (const Error& error) {
    seen.fault = subject + ": " + error.diagnostics().front().message;
  }
  return {std::move(seen), ""};
}

// Roboflow's variants, and the photo that they were made from if that is here too. Folders of
// different classes may each have a `1.jpg`.
std::vector<ImageIdentity> identities_of(const Collection& collection,
                                         const std::vector<SurveyedImage>& images) {
  const auto scoped = [&](Index i, const std::string& photo) {
    if (collection.has_objects()) return photo;
    return std::to_string(images[i].objects[0].class_index) + "/" + photo;
  };
  std::vector<ImageIdentity> identities(images.size());
  std::set<std::string> photos;
  for (Index i = 0; i < collection.size(); ++i) {
    if (!images[i].fault.empty()) continue;
    identities[i].print = &images[i].print;
    if (const std::string photo = roboflow_photo_of(collection.name(i)); !photo.empty())
      identities[i].photo = *photos.insert(scoped(i, photo)).first;
  }
  for (Index i = 0; i < collection.size() && !photos.empty(); ++i) {
    if (identities[i].print == nullptr) continue;
    std::string own = scoped(i, std::filesystem::path(collection.name(i)).stem());
    if (photos.contains(own)) identities[i].photo = std::move(own);
  }
  return identities;
}

}  // namespace

ImageFacts ImageFacts::of(const DecodedImage& decoded) {
  return {{decoded.image.width, decoded.image.height},
          decoded.orientation,
          decoded.was_grey,
          decoded.had_alpha,
          decoded.deep_values};
}

std::set<int> SurveyedImage::classes() const {
  std::set<int> found;
  for (const SurveyedObject& object : objects) found.insert(object.class_index);
  return found;
}

bool is_image(const Datum& datum) {
  return datum.encoded || (datum.floats.empty() && (datum.shape[0] == 1 || datum.shape[0] == 3));
}

Image viewable_image(const Collection& collection, Index i) {
  return decode_to_view(collection.read(i), collection.stored_range()).image;
}

Survey::Survey(const Collection& collection, int threads) {
  std::map<std::string, int> index_of;
  const auto index_of_class = [&](const std::string& name) {
    const auto [entry, is_new] = index_of.emplace(composed(name), class_names.size());
    if (is_new) class_names.push_back(name);
    return entry->second;
  };
  for (const Category& category : collection.classes()) index_of_class(category.name);
  const ClassTable classes(class_names, /*has_background*/ true);

  images.reserve(collection.size());
  Progress progress("Reading", "images", collection.size());
  for_each_in_order(
      collection.size(), threads, [&](Index i) { return look_at(collection, i, classes); },
      [&](Index i, std::pair<SurveyedImage, std::string> seen) {
        if (!seen.second.empty()) seen.first.objects = {{index_of_class(seen.second)}};
        images.push_back(std::move(seen.first));
        progress.update(i + 1);
      });
  first_copy = group_copies(
      identities_of(collection, images), [&](Index i) { return viewable_image(collection, i); },
      threads);
}

std::optional<PixelRange> Survey::pixel_range() const {
  std::vector<PixelRange> ranges;
  for (const SurveyedImage& image : images) {
    if (image.fault.empty() && image.facts.deep_values) ranges.push_back(*image.facts.deep_values);
  }
  return ranges.empty() ? std::nullopt : std::optional(range_for_dataset(ranges));
}

const Survey& Catalog::survey() const {
  if (!survey_) survey_.emplace(*this, threads_);
  return *survey_;
}

}  // namespace lungo::datasets
