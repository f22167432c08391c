// From a dataset as it is published to records: Datums or AnnotatedDatums.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "datasets/survey.hpp"
#include "datasets/writers/writer.hpp"

namespace lungo::datasets {

enum class Encoding { kRaw, kJpeg, kPng, kOriginal };

struct ConvertOptions {
  int width = 0;  ///< With height, the size to resize to; 0 keeps each image's own.
  int height = 0;
  bool gray = false;
  /// kOriginal goes with neither a size nor `gray`. By default, images with one label are raw,
  /// and those with objects are their own files, or JPEG if they are changed. Those of an LMDB stay
  /// as they are, if they are not changed.
  std::optional<Encoding> encoding;
  std::optional<bool> shuffle;  ///< By default, if the images are sorted by class.
  std::uint64_t seed = 0;
  bool skip_bad = false;
  int threads = 0;
  std::optional<PixelRange> pixel_range;  ///< In place of the dataset's own.
  ClassEdits classes;
};

/// How many images have some trait, and the first that has it.
struct Oddity {
  Index count = 0;
  std::string example;
};

struct ConvertReport {
  std::string split;
  std::string path;  ///< Where it went.
  DatabaseNotes notes;
  Index records = 0;
  bool shuffled = false;
  bool annotated = false;
  Index objects = 0;
  Index crowds = 0;
  Shape shape;                       ///< Of the first record.
  std::map<int, Index> per_label;    ///< The number of records, or of objects if `annotated`.
  std::vector<std::string> skipped;  ///< Each bad image, and its fault.
  std::vector<std::string> dropped;  ///< Each object that was left out, and why.
  Oddity other_size;                 ///< Than `shape`.
  Oddity grey;
  Oddity alpha;
  Oddity turned;
  Oddity deep;      ///< Of more than 8 bits, and stored in 8.
  Oddity faint;     ///< Of those, left with few levels.
  Oddity empty;     ///< Without objects.
  Oddity outside;   ///< With a box that reaches past an edge.
  Oddity rescaled;  ///< Labelled at another size.
  Oddity labelled_before_turn;
  Oddity keypoints;
};

/// Writes all of the splits or none, and reports on each. The result does not depend on the number
/// of threads. Unless `skip_bad` is set, throws one Error that lists every bad image.
std::vector<ConvertReport> convert(const Catalog& catalog, const std::vector<Split>& splits,
                                   const ConvertOptions& options, DatasetWriter& writer);

void log_oddities(const std::vector<ConvertReport>& reports, const ConvertOptions& options);

}  // namespace lungo::datasets
