#include "datasets/sample_maker.hpp"

#include <algorithm>
#include <set>

namespace lungo::datasets {
namespace {

using State = MadeSample::State;

std::vector<std::string> class_names_in(const Catalog& catalog) {
  std::vector<std::string> names;
  for (const Category& category : catalog.classes()) names.push_back(category.name);
  if (!names.empty() || catalog.has_objects()) return names;
  std::set<int> numbers;
  for (const std::string& name : catalog.survey().class_names) numbers.insert(std::stoi(name));
  for (const int number : numbers) names.push_back(std::to_string(number));
  return names;
}

DecodedImage decoded_from(Datum datum, bool is_red_first, bool gray,
                          const std::optional<PixelRange>& range) {
  if (datum.encoded) return decode_image(datum.bytes, gray ? 1 : 3, kMaxImagePixels, range);
  if (gray && is_red_first) {
    const auto plane = datum.shape.count(1);
    std::swap_ranges(datum.bytes.begin(), datum.bytes.begin() + plane, datum.bytes.end() - plane);
  }
  return {image_in(datum, gray ? 1 : 0)};
}

// Encoding a JPEG again would only lose detail.
bool file_will_do(const Datum& file, const ImageFacts& facts, Encoding encoding,
                  const ConvertOptions& options) {
  if (encoding == Encoding::kOriginal) return true;
  return file.encoded && encoding == Encoding::kJpeg &&
         image_format(file.bytes) == ImageFormat::kJpeg && options.width == 0 &&
         facts.orientation == 1 && facts.was_grey == options.gray;
}

Datum stored_form(const Image& image, int label, Encoding encoding) {
  if (encoding == Encoding::kRaw) return raw_datum(image, label);
  return {.bytes = encoding == Encoding::kJpeg ? encode_jpeg(image) : encode_png(image),
          .label = label,
          .encoded = true};
}

}  // namespace

SampleMaker::SampleMaker(const Catalog& catalog, const ConvertOptions& options, bool as_files)
    : catalog_(catalog), options_(options), as_files_(as_files) {
  if (catalog.has_objects() || !catalog.classes().empty() || !options.classes.empty())
    classes_ = ClassTable::edited(class_names_in(catalog), catalog.has_objects(), options.classes);
}

Encoding SampleMaker::encoding_of(Index i, const Datum& datum) const {
  const bool changes = options_.gray || options_.width > 0;
  const bool is_stored = catalog_.part_of(i).is_stored;
  Encoding usual = Encoding::kRaw;
  if ((is_stored || catalog_.has_objects()) && !changes) usual = Encoding::kOriginal;
  if (catalog_.has_objects() && changes && datum.encoded) usual = Encoding::kJpeg;
  const Encoding encoding = options_.encoding.value_or(usual);
  const bool gives_planes =
      encoding == Encoding::kRaw || (encoding == Encoding::kOriginal && !datum.encoded);
  return as_files_ && gives_planes ? Encoding::kPng : encoding;
}

void SampleMaker::store_image(Index i, const Survey* survey, const std::optional<PixelRange>& range,
                              MadeSample& made) const {
  Datum& datum = made.sample.record.datum;
  const Encoding encoding = encoding_of(i, datum);
  if (!is_image(datum) && encoding == Encoding::kOriginal) {
    made.shape = datum.shape;
    return;
  }
  std::optional<DecodedImage> decoded;
  const auto decode = [&] {
    decoded = decoded_from(datum, catalog_.part_of(i).source->is_red_first(), options_.gray, range);
    return ImageFacts::of(*decoded);
  };
  made.facts = survey != nullptr ? survey->images[i].facts : decode();
  made.sample.size = made.facts.size;

  const bool keeps_depth = as_files_ && encoding == Encoding::kOriginal && !options_.pixel_range;
  if (keeps_depth) made.facts.deep_values.reset();
  if (made.facts.deep_values && !range) {
    made.state = State::kNeedsPixelRange;
  } else if (!made.facts.deep_values && file_will_do(datum, made.facts, encoding, options_)) {
    made.shape = {datum.encoded ? (options_.gray ? 1 : 3) : datum.shape[0], made.facts.size.height,
                  made.facts.size.width};
  } else {
    if (!decoded) decode();
    Image& image = decoded->image;
    if (options_.width > 0) image = resized(image, options_.width, options_.height);
    made.sample.size = {image.width, image.height};
    made.shape = {image.channels, image.height, image.width};
    if (encoding == Encoding::kOriginal && made.facts.was_grey)
      image = with_channels(std::move(image), 1);
    datum = stored_form(image, datum.label, encoding);
  }
}

MadeSample SampleMaker::make(Index i, const Survey* survey,
                             const std::optional<PixelRange>& range) const {
  MadeSample made{.sample = {.name = catalog_.name(i), .has_objects = catalog_.has_objects()}};
  AnnotatedRecord& record = made.sample.record;
  std::string subject = catalog_.describe(i);
  try {
    std::optional<int> label;
    if (classes_ && !catalog_.has_objects()) {
      label = classes_->label_of(catalog_.class_of(i));
      if (!label) return {State::kDropped};
    }
    // It is in no side of a division, so it must not turn out readable after all.
    if (survey != nullptr && !survey->images[i].fault.empty())
      return {State::kBad, survey->images[i].fault};
    record.datum = catalog_.read(i);
    record.datum.label = label.value_or(record.datum.label);
    store_image(i, survey, range, made);
    if (made.state != State::kMade || !catalog_.has_objects()) return made;

    subject = catalog_.describe_annotation(i);
    Datum datum = std::move(record.datum);
    record = catalog_.record(i, made.facts.size, made.facts.orientation, *classes_, made.remarks);
    record.datum = std::move(datum);
    if (made.remarks.is_in_fractions) throw Error(kFractionsFault);
    for (std::string& object : made.remarks.dropped) object.insert(0, subject + ": ");
  } catch (const Error& error) {
    return {State::kBad, subject + ": " + error.diagnostics().front().message};
  }
  return made;
}

}  // namespace lungo::datasets
