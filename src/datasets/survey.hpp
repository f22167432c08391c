// One look at every image of a collection, which splitting, converting and checking all share.
#pragma once

#include "datasets/collection.hpp"
#include "datasets/copies/fingerprint.hpp"

namespace lungo::datasets {

/// What decoding tells, other than the pixels.
struct ImageFacts {
  static ImageFacts of(const DecodedImage& decoded);

  ImageSize size;
  int orientation = 1;
  bool was_grey = false;
  bool had_alpha = false;
  std::optional<PixelRange> deep_values;
};

/// Whether it is a file, or bytes in one or three channels. An LMDB may hold any array.
bool is_image(const Datum& datum);

struct SurveyedObject {
  int class_index = 0;
  float width = 0;  ///< In fractions of the image; 0 for an image's one label.
  float height = 0;
  bool is_crowd = false;
};

struct SurveyedImage {
  /// Of its objects.
  std::set<int> classes() const;

  std::string fault;  ///< With the file's name. If there is one, the rest means nothing.
  ImageFacts facts;
  Fingerprint print;
  std::vector<SurveyedObject> objects;
  Remarks remarks;
};

/// It depends only on what the files hold, and on no flag that changes classes or images.
struct Survey {
  Survey(const Collection& collection, int threads);

  /// For the images of more than 8 bits, if there are any.
  std::optional<PixelRange> pixel_range() const;

  std::vector<std::string> class_names;  ///< Without a background.
  std::vector<SurveyedImage> images;
  Indices first_copy;  ///< For each image, the first of those that are copies of one another.
};

/// In three channels. One of more than 8 bits is stretched over its own range, or an LMDB's.
Image viewable_image(const Collection& collection, Index i);

/// Why an image whose Remarks say that it `is_in_fractions` is refused.
constexpr const char* kFractionsFault =
    "all of its boxes are under a pixel, so they look like fractions of the image; multiply "
    "them by its width and height";

/// A collection, and its survey, which is taken when it is first needed.
class Catalog : public Collection {
 public:
  Catalog(const std::vector<std::string>& paths, const ReadOptions& options)
      : Collection(paths, options), threads_(options.threads) {}

  /// Call these from one thread.
  const Survey& survey() const;
  const Survey* survey_if_taken() const { return survey_ ? &*survey_ : nullptr; }

 private:
  int threads_;
  mutable std::optional<Survey> survey_;
};

}  // namespace lungo::datasets
