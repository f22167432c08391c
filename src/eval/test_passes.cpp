#include "eval/test_passes.hpp"

#include <algorithm>
#include <utility>

namespace lungo {
namespace {

void pack(const std::vector<double>& list, std::vector<double>& packed) {
  packed.push_back(static_cast<double>(list.size()));
  packed.insert(packed.end(), list.begin(), list.end());
}

std::vector<double> unpack(std::span<const double>& packed) {
  const auto list = packed.subspan(1, static_cast<std::size_t>(packed[0]));
  packed = packed.subspan(1 + list.size());
  return {list.begin(), list.end()};
}

}  // namespace

TestPasses::TestPasses(Net& net, Index batches, const ScoringOptions& options)
    : net_(net), batches_(batches) {
  for (const ValueId output : net.graph().outputs) {
    evaluators_.push_back(evaluator_for(net, output, options));
  }
  for (int node = 0; node < std::ssize(net.graph().nodes); ++node) {
    if (auto* follower = dynamic_cast<BatchInSet*>(net.state(node))) {
      follower->first = 0;
      followers_.push_back(follower);
    }
  }
  const auto feeds = net.feeds();
  start_ = data_position_of(net);
  if (feeds.empty()) return;
  source_ = &feeds.front().second->source();
  const Index records = source_->dataset->size();
  const Index whole_set = divide_up(records, source_->batch_size);
  if (!source_->one_epoch && (followers_.empty() || batches < whole_set)) return;
  batches_ = std::min(batches, whole_set);
  if (source_->one_epoch ? start_.positions[0] != 0 : start_.positions[0] % records != 0) {
    for (const auto& [layer, feed] : feeds) feed->seek(0);
    start_ = data_position_of(net);
  }
  end_ = start_.positions[0] + records;
}

std::vector<BatchScores> TestPasses::next_round() {
  ProcessGroup& process_group = net_.device().process_group();
  const Index count = std::min<Index>(net_.micro_batches().workers, batches_ - done_);
  std::vector<double> own;
  if (process_group.seat().worker < count) {
    for (const Reading& reading : run_batch(done_ + process_group.seat().worker)) {
      pack(reading.values, own);
      pack(reading.counts, own);
    }
  }
  const std::vector<std::vector<double>> all = process_group.gather(own);
  std::vector<BatchScores> round;
  for (Index worker = 0; worker < count; ++worker) round.push_back(take(done_++, all[worker]));
  if (is_done()) return_to(position_after_test(), net_);
  return round;
}

// Where one worker alone would be.
DataPosition TestPasses::position_after_test() const {
  DataPosition place = start_;
  place.passes += batches_;
  auto position = place.positions.begin();
  for (const auto& [layer, feed] : net_.feeds())
    *position++ += batches_ * feed->source().batch_size;
  return place;
}

std::vector<TestPasses::Reading> TestPasses::run_batch(Index batch) {
  std::vector<Reading> readings(evaluators_.size());
  net_.set_passes(start_.passes + batch);
  for (const Rows& rows : net_.turns()) {
    if (source_ != nullptr) {
      const Index position = start_.positions[0] + batch * source_->batch_size + rows.first;
      if (source_->one_epoch && position >= *end_) break;
      tell_followers(position, rows.count);
    }
    net_.forward();
    for (std::size_t i = 0; i < readings.size(); ++i)
      add_micro_batch(i, rows.first == 0, readings[i]);
    net_.check_labels();
  }
  return readings;
}

void TestPasses::tell_followers(Index position, Index rows) {
  const bool overshoots = end_ && *end_ - position < rows;
  for (BatchInSet* follower : followers_) {
    follower->first = position % source_->dataset->size();
    follower->fresh =
        overshoots ? std::max<Index>(*end_ - position, 0) : std::numeric_limits<Index>::max();
  }
}

void TestPasses::add_micro_batch(std::size_t output, bool is_first, Reading& reading) {
  if (evaluators_[output]) return evaluators_[output]->note_pass(reading.values);
  const ValueId id = net_.graph().outputs[output];
  const std::vector<float> values = net_.read(id).values;
  const std::vector<float> counts = net_.read_counts(id);
  if (is_first) {
    reading = {{values.begin(), values.end()}, {counts.begin(), counts.end()}};
    return;
  }
  for (std::size_t at = 0; at < counts.size(); ++at) {  // A count below 1 divides as 1.
    const double sum = reading.values[at] * std::max(reading.counts[at], 1.0) +
                       double{values[at]} * std::max(counts[at], 1.0F);
    reading.counts[at] += counts[at];
    reading.values[at] = sum / std::max(reading.counts[at], 1.0);
  }
  const bool has_samples = net_.graph().values[id].shape != net_.whole_graph().values[id].shape;
  if (counts.empty() && has_samples)
    reading.values.insert(reading.values.end(), values.begin(), values.end());
}

BatchScores TestPasses::take(Index batch, std::span<const double> packed) {
  BatchScores result{batch};
  for (std::size_t i = 0; i < evaluators_.size(); ++i) {
    const Value& value = net_.graph().values[net_.graph().outputs[i]];
    Score& score = result.scores.emplace_back(Score{value.name, unpack(packed), value.loss_weight});
    result.counts.push_back(unpack(packed));
    if (evaluators_[i]) evaluators_[i]->add(std::exchange(score.values, {}));
  }
  return result;
}

std::vector<Score> TestPasses::with_evaluations(std::vector<Score> means) const {
  for (std::size_t i = 0; i < means.size(); ++i) {
    if (evaluators_[i]) means[i] = evaluators_[i]->result();
  }
  return means;
}

}  // namespace lungo
