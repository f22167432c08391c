// The interface between stored data and the loader.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device/pixels.hpp"
#include "lungo/random.hpp"
#include "lungo/shape.hpp"

namespace lungo {

/// The batch that a sample is part of.
struct BatchDraw {
  std::span<const Index> records;
  Random random;
  double progress = 0;  ///< The share of a training run that lies before it, up to 1.
  /// The record so many samples before the one that is being loaded. Null unless they are shuffled.
  std::function<Index(Index)> record_before;
};

/// What a loader draws from. Thread-safe.
class Dataset {
 public:
  virtual ~Dataset() = default;

  /// The number of records; at least 1.
  virtual Index size() const = 0;
  /// For each top, without the batch axis. A label is Shape{}.
  virtual std::vector<Shape> sample_shapes() const = 0;
  /// Writes one sample to each of `tops`, as a function of the other arguments alone.
  /// Throws Error, naming the record, if it is bad.
  virtual void load(Index record, Random random, std::span<float* const> tops) const = 0;
  /// "record 17 (key `00000017`) of `train_lmdb`"
  virtual std::string describe(Index record) const = 0;

  /// If it has one, top 0 is loaded as bytes, and the device is to normalise them by this.
  virtual std::optional<PixelCoding> pixel_coding() const { return std::nullopt; }
  /// Top 0 of a sample that has been loaded, if bytes could not hold it. Otherwise empty.
  virtual std::vector<float> uncoded(Index /*record*/, Random /*random*/) const { return {}; }
  /// The room that a sample of this shape takes as it is loaded.
  Index floats_of(int top, const Shape& sample) const {
    return floats_for(sample.count(),
                      top == 0 && pixel_coding() ? DataType::kInt8 : DataType::kFloat32);
  }

  /// The checksums of a sample of its records, which tell it from other data.
  std::vector<std::uint32_t> fingerprint() const;
  /// Of what is stored for a record. By default, of the sample that it loads as.
  virtual std::uint32_t checksum_of(Index record) const;

  /// By label, if they are known.
  virtual std::vector<std::string> class_names() const { return {}; }
  /// What a loader calls, for the sake of samples whose size depends on their batch.
  virtual void load_in(const BatchDraw& /*batch*/, Index record, Random random,
                       std::span<float* const> tops) const {
    load(record, random, tops);
  }
  /// The record at a position of an endless sequence that has a new order for each epoch.
  virtual Index shuffled_record(Index position, Random order) const;
  /// The same records for batches of another size, or null if that would change nothing.
  virtual std::shared_ptr<const Dataset> for_batches_of(Index /*samples*/) const { return nullptr; }
  /// How much of its files it keeps in memory while it is read.
  virtual Index resident_bytes() const { return 0; }
};

}  // namespace lungo
