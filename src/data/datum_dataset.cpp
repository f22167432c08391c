#include "data/datum_dataset.hpp"

#include <fmt/core.h>

#include <atomic>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "data/augment/photo.hpp"
#include "data/database.hpp"
#include "data/datum.hpp"
#include "data/faults.hpp"
#include "data/image_files.hpp"
#include "data/listed_image.hpp"

namespace lungo {
namespace {

class StoredDatums final : public Source {
 public:
  StoredDatums(const std::string& path, const Location& named_at) : database_(path, named_at) {}

  Index size() const override { return database_.size(); }
  Datum read(Index i) const override { return parse_datum(database_.record(i).value); }
  Index resident_bytes() const override { return database_.resident_bytes(); }
  std::string describe(Index i) const override { return database_.describe(i); }

 private:
  Database database_;
};

// What to do about a record that is bad, and about one of another size.
struct Remedies {
  const char* bad;
  const char* size;
};

class DatumDataset final : public Dataset {
 public:
  DatumDataset(std::unique_ptr<Source> source, ImageList origin, Remedies remedies,
               const Transform& transform, const Location& named_at)
      : source_(std::move(source)),
        is_list_(dynamic_cast<const StoredDatums*>(source_.get()) == nullptr),
        origin_(std::move(origin)),
        remedies_(remedies),
        transformer_(transform),
        photo_(transform.photo),
        crop_size_(static_cast<int>(transform.crop_size)),
        named_at_(named_at),
        channels_(transformer_.image_channels()) {
    try {
      const Datum datum = read(0, {});
      shape_ = transformer_.output_shape(datum.shape);
      if (is_list_ || seems_to_hold_bytes()) coding_ = transformer_.pixel_coding(shape_[0]);
    } catch (const Error& fault) {
      throw about(0, fault);
    }
    if (channels_ == 0) {
      channels_ = shape_[0] == 1 ? 1 : 3;
      warn_of_lost_colour_ = channels_ == 1;
    }
    if ((transform.force_gray || transform.force_color) && shape_[0] != channels_) {
      log_warning({fmt::format("`{}` has no effect on `{}`, whose records are not encoded",
                               transform.force_gray ? "force_gray" : "force_color", origin_.path),
                   transform.where,
                   {},
                   "convert the data again, with or without `--gray`"});
    }
  }

  Index size() const override { return source_->size(); }
  std::vector<Shape> sample_shapes() const override { return {shape_, Shape{}}; }
  std::optional<PixelCoding> pixel_coding() const override { return coding_; }
  std::string describe(Index record) const override { return source_->describe(record); }
  Index resident_bytes() const override { return source_->resident_bytes(); }

  std::uint32_t checksum_of(Index record) const override {
    return checksum(serialize(source_->read(record)));
  }

  void load(Index record, Random random, std::span<float* const> tops) const override {
    try {
      const Datum datum = read(record, random);
      if (transformer_.output_shape(datum.shape) != shape_) {
        throw Error(
            fmt::format("it is {}, but the first record gives {}", datum.shape.str(), shape_.str()),
            datum.shape[0] == shape_[0]
                ? remedies_.size
                : "convert the data again, so that all records have the same channels");
      }
      if (!coding_) {
        transformer_.apply(datum, random, tops[0]);
      } else if (datum.bytes.empty()) {
        has_met_floats_ = true;
      } else {
        transformer_.cut_out(datum, random, reinterpret_cast<std::uint8_t*>(tops[0]));
      }
      *tops[1] = static_cast<float>(datum.label);
    } catch (const Error& fault) {
      throw about(record, fault);
    }
  }

  std::vector<float> uncoded(Index record, Random random) const override {
    if (!has_met_floats_) return {};
    const Datum datum = source_->read(record);
    if (!datum.bytes.empty()) return {};
    std::vector<float> values(shape_.count());
    transformer_.apply(datum, random, values.data());
    return values;
  }

 private:
  // To read every record would take as long as an epoch. Those that this misses go by `uncoded`.
  bool seems_to_hold_bytes() const {
    const Index looks = std::min<Index>(size(), 64);
    for (Index look = 0; look < looks; ++look) {
      try {
        if (source_->read(look * (size() - 1) / std::max<Index>(looks - 1, 1)).bytes.empty())
          return false;
      } catch (const Error&) {
        continue;  // It is reported when its turn comes.
      }
    }
    return true;
  }

  Datum read(Index record, Random random) const {
    Datum datum = source_->read(record);
    if (!datum.encoded && !photo_) return datum;
    Image image = datum.encoded ? decode(record, datum) : image_in(datum);
    // A branch, since the crop and the mirror take the first draws.
    if (photo_) image = augment::varied(std::move(image), *photo_, crop_size_, random.fork(0));
    return raw_datum(image, datum.label);
  }

  Image decode(Index record, const Datum& datum) const {
    DecodedImage decoded =
        is_list_ ? decode_listed_image(datum.bytes, channels_, origin_.path, named_at_)
                 : decode_image(datum.bytes, channels_);
    if (!decoded.was_grey && warn_of_lost_colour_.exchange(false)) {
      log_warning({describe(record) + " is in colour, but is read as grey like the first record",
                   named_at_,
                   {},
                   "set `force_color: true` or `force_gray: true` in `transform_param`"});
    }
    if (origin_.width == 0) return std::move(decoded.image);
    return resized(decoded.image, origin_.width, origin_.height);
  }

  Error about(Index record, const Error& fault) const {
    return Error({cannot_use(describe(record), fault, remedies_.bad, named_at_)});
  }

  std::unique_ptr<Source> source_;
  bool is_list_;
  ImageList origin_;
  Remedies remedies_;
  Transformer transformer_;
  std::optional<augment::PhotoOptions> photo_;
  int crop_size_;
  Location named_at_;
  int channels_;  // What encoded records are decoded to.
  Shape shape_;
  std::optional<PixelCoding> coding_;
  mutable std::atomic<bool> has_met_floats_ = false;
  mutable std::atomic<bool> warn_of_lost_colour_ = false;
};

}  // namespace

std::shared_ptr<const Dataset> open_datum_dataset(const std::string& path,
                                                  const Transform& transform,
                                                  const Location& named_at) {
  const Remedies remedies{"make the LMDB again with `lungo convert`",
                          "convert the data again with `--resize=WxH`, or set `crop_size`"};
  return std::make_shared<const DatumDataset>(std::make_unique<StoredDatums>(path, named_at),
                                              ImageList{path}, remedies, transform, named_at);
}

std::shared_ptr<const Dataset> open_image_list(const ImageList& list, const Transform& transform,
                                               const Location& named_at) {
  require_path(list.path, "list of images", named_at);
  auto files = std::make_unique<ImageFiles>(read_image_list(list.path, list.root), list.path);
  require_files(*files, named_at);
  const Remedies remedies{"replace the image, or take it off the list",
                          "set `new_height` and `new_width`, or `crop_size`"};
  return std::make_shared<const DatumDataset>(std::move(files), list, remedies, transform,
                                              named_at);
}

}  // namespace lungo
