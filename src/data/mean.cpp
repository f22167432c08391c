#include "data/mean.hpp"

#include <fmt/core.h>

#include <numeric>

#include "base/progress.hpp"
#include "data/database.hpp"
#include "data/datum.hpp"
#include "data/faults.hpp"
#include "data/in_order.hpp"

namespace lungo {
namespace {

struct Sample {
  Datum datum;
  bool is_grey_image = false;  // It counts towards every channel, as it would in a colour net.
};

class Sums {
 public:
  explicit Sums(bool per_pixel) : per_pixel_(per_pixel) {}

  void add(const Sample& sample) {
    const Datum& datum = sample.datum;
    fit(sample);
    if (datum.bytes.empty()) {
      add_values(datum.floats.data(), datum.shape);
    } else {
      add_values(reinterpret_cast<const std::uint8_t*>(datum.bytes.data()), datum.shape);
    }
  }

  Mean mean(Index records) const {
    Mean result{.records = records};
    for (const Channel& channel : channels_) {
      result.channels.push_back(channel.total / static_cast<double>(pixel_count_));
      for (const double sum : channel.pixels) {
        result.pixels.values.push_back(static_cast<float>(sum / static_cast<double>(records)));
      }
    }
    if (per_pixel_) result.pixels.shape = {1, channel_count(), first_[1], first_[2]};
    result.pixels.four_axes = true;
    return result;
  }

 private:
  struct Channel {
    double total = 0;
    std::vector<double> pixels;
  };

  Index channel_count() const { return static_cast<Index>(channels_.size()); }

  void fit(const Sample& sample) {
    const Shape& shape = sample.datum.shape;
    if (channels_.empty()) {
      first_ = shape;
      channels_.resize(shape[0], {0, std::vector<double>(per_pixel_ ? shape.count(1) : 0)});
    } else if (only_grey_images_ && shape[0] == 3) {
      channels_.resize(3, Channel(channels_.front()));
    }
    only_grey_images_ = only_grey_images_ && sample.is_grey_image;

    const auto differs = [&](const char* help) {
      return Error(fmt::format("it is {}, but the first record is {}", shape.str(), first_.str()),
                   help);
    };
    if (shape[0] != channel_count() && !sample.is_grey_image) {
      throw differs("convert the data again, so that all records have the same channels");
    }
    if (per_pixel_ && shape.slice(1) != first_.slice(1)) {
      throw differs(
          "convert the data again with `--resize=WxH`, or name no mean file and use the means of "
          "the channels");
    }
  }

  template <class Value>
  void add_values(const Value* values, const Shape& shape) {
    const Index count = shape.count(1);
    pixel_count_ += count;
    for (Index c = 0; c < channel_count(); ++c) {
      const Value* plane = values + c % shape[0] * count;
      Channel& channel = channels_[c];
      channel.total = std::accumulate(plane, plane + count, channel.total);
      for (std::size_t i = 0; i < channel.pixels.size(); ++i) channel.pixels[i] += plane[i];
    }
  }

  bool per_pixel_;
  bool only_grey_images_ = true;
  Shape first_;
  Index pixel_count_ = 0;
  std::vector<Channel> channels_;
};

Sample read_sample(std::string_view record, bool gray) {
  Datum datum = parse_datum(record);
  if (!datum.encoded) return {std::move(datum)};
  const Image image = decode_image(datum.bytes, gray ? 1 : 0).image;
  return {raw_datum(image, datum.label), image.channels == 1};
}

}  // namespace

Mean compute_mean(const std::string& database_path, const MeanOptions& options) {
  const Database database(database_path);
  Sums sums(options.per_pixel);
  Progress progress("Averaging", "records", database.size());
  Index done = 0;
  try {
    for_each_in_order(
        database.size(), options.threads,
        [&](Index i) { return read_sample(database.record(i).value, options.gray); },
        [&](Index /*i*/, const Sample& sample) {
          sums.add(sample);
          progress.update(++done);
        });
  } catch (const Error& fault) {
    // If the fault is the database's own, describe throws it again.
    throw Error(
        {cannot_use(database.describe(done), fault, "make the LMDB again with `lungo convert`")});
  }
  return sums.mean(database.size());
}

}  // namespace lungo
