// Converting one image.
#pragma once

#include "datasets/convert.hpp"

namespace lungo::datasets {

struct MadeSample {
  enum class State { kMade, kBad, kDropped, kNeedsPixelRange };

  State state = State::kMade;
  std::string fault;  ///< With the file's name.
  Sample sample;
  Shape shape;
  ImageFacts facts;
  Remarks remarks;
};

/// Thread-safe.
class SampleMaker {
 public:
  /// Throws Error if the edits do not suit the classes.
  SampleMaker(const Catalog& catalog, const ConvertOptions& options, bool as_files);

  /// Nothing, if labels are numbers that pass through.
  const std::optional<ClassTable>& classes() const { return classes_; }
  /// It decodes no image that `survey` has seen and that is stored as it is.
  MadeSample make(Index i, const Survey* survey, const std::optional<PixelRange>& range) const;

 private:
  Encoding encoding_of(Index i, const Datum& datum) const;
  void store_image(Index i, const Survey* survey, const std::optional<PixelRange>& range,
                   MadeSample& made) const;

  const Catalog& catalog_;
  const ConvertOptions& options_;
  bool as_files_;
  std::optional<ClassTable> classes_;
};

}  // namespace lungo::datasets
