#include <numeric>
#include <set>

#include "data/fixtures.hpp"
#include "format/stored_files.hpp"
#include "support/nets.hpp"

namespace lungo::test {
namespace {

using Values = std::vector<float>;

class DataLayer : public testing::Test {
 protected:
  static constexpr int kRecords = 7;

  // Record r has label r, and two channels of 3x3 that count up from 20 r.
  DataLayer() {
    std::vector<Datum> datums;
    for (int record = 0; record < kRecords; ++record) {
      datums.push_back({.shape = {2, 3, 3}, .bytes = std::string(18, 0), .label = record});
      std::iota(datums.back().bytes.begin(), datums.back().bytes.end(), 20 * record);
    }
    write_datums("db", datums);
  }

  static std::string layer(const std::string& data, const std::string& transform = "",
                           const std::string& suffix = "") {
    return "layer { name: 'data" + suffix + "' type: 'Data' top: 'data" + suffix + "' top: 'label" +
           suffix + "' data_param { source: 'db' backend: LMDB " + data + " } transform_param { " +
           transform + " } }\n";
  }

  static Values next(const TestNet& net, const std::string& blob) {
    net->forward();
    return net.read(blob);
  }

  // Each different first sample that many epochs give.
  static std::set<Values> views_of_first_record(const std::string& transform, Phase phase) {
    const TestNet net(layer("batch_size: 7", transform), {.state = {phase}});
    std::set<Values> views;
    for (int epoch = 0; epoch < 60; ++epoch) {
      Values batch = next(net, "data");
      batch.resize(batch.size() / kRecords);
      views.insert(batch);
    }
    return views;
  }

 private:
  ScratchFolder folder_;
};

TEST_F(DataLayer, ReadsInOrderAndWrapsAround) {
  const TestNet net(layer("batch_size: 4"));
  EXPECT_EQ(next(net, "label"), (Values{0, 1, 2, 3}));
  EXPECT_EQ(next(net, "label"), (Values{4, 5, 6, 0}));
  const Array data = net->read(net->find("data"));
  EXPECT_EQ(data.shape, (Shape{4, 2, 3, 3}));
  EXPECT_EQ(data.values[18 + 17], 5 * 20 + 17);
}

TEST_F(DataLayer, EndsOneEpochWithASmallerBatch) {
  const TestNet net(layer("batch_size: 4 shuffle: true rand_skip: 5"), {.one_epoch = true});
  EXPECT_EQ(next(net, "label"), (Values{0, 1, 2, 3}));
  EXPECT_EQ(next(net, "label"), (Values{4, 5, 6}));
}

TEST_F(DataLayer, SubtractsTheMeanAndThenScales) {
  const TestNet by_value(layer("batch_size: 1", "mean_value: [2, 10] scale: 0.5 crop_size: 1"), {});
  EXPECT_EQ(next(by_value, "data"), (Values{(4 - 2) * 0.5F, (13 - 10) * 0.5F}));

  StoredBlob mean{{1, 2, 3, 3}, Values(18)};
  mean.values[4] = 1;
  mean.values[13] = 20;
  write_blob("mean.binaryproto", mean);
  const TestNet by_file(layer("batch_size: 1", "mean_file: 'mean.binaryproto' crop_size: 1"), {});
  EXPECT_EQ(next(by_file, "data"), (Values{4 - 1, 13 - 20}));
}

TEST_F(DataLayer, CropsAnywhereToTrainAndInTheCentreToTest) {
  std::set<Values> everywhere;
  for (int i = 0; i < 9; ++i) everywhere.insert({static_cast<float>(i), static_cast<float>(i + 9)});
  EXPECT_EQ(views_of_first_record("crop_size: 1", Phase::kTrain), everywhere);
  EXPECT_EQ(views_of_first_record("crop_size: 1", Phase::kTest), (std::set<Values>{{4, 13}}));
}

TEST_F(DataLayer, MirrorsSomeOfTheTime) {
  EXPECT_EQ(views_of_first_record("crop_size: 2 mirror: true", Phase::kTest),
            (std::set<Values>{{0, 1, 3, 4, 9, 10, 12, 13}, {1, 0, 4, 3, 10, 9, 13, 12}}));
}

TEST_F(DataLayer, ShufflesEachEpochAnew) {
  const TestNet net(layer("batch_size: 7 shuffle: true"));
  std::set<Values> orders;
  for (int epoch = 0; epoch < 4; ++epoch) {
    Values labels = next(net, "label");
    EXPECT_EQ(net.read("data")[18], 20 * labels[1]);
    orders.insert(labels);
    std::sort(labels.begin(), labels.end());
    EXPECT_EQ(labels, (Values{0, 1, 2, 3, 4, 5, 6}));
  }
  EXPECT_EQ(orders.size(), 4U);
}

TEST_F(DataLayer, StaysAlignedWithAnotherThatShufflesAndSkipsAlike) {
  const std::string options = "batch_size: 3 shuffle: true rand_skip: 6";
  const TestNet net(layer(options) + layer(options + " prefetch: 2", "mirror: true", "2"));
  for (int pass = 0; pass < 8; ++pass) {
    net->forward();
    EXPECT_EQ(net.read("label"), net.read("label2"));
  }
}

TEST_F(DataLayer, SkipsFewerRecordsThanRandSkip) {
  std::set<Values> starts;
  for (int seed = 0; seed < 20; ++seed) {
    starts.insert(next(TestNet(layer("batch_size: 2 rand_skip: 3"), kTraining, seed), "label"));
  }
  EXPECT_EQ(starts, (std::set<Values>{{0, 1}, {1, 2}, {2, 3}}));
}

TEST_F(DataLayer, NamesTheRecordOfALabelOutOfRange) {
  for (const std::string order : {"", " shuffle: true"}) {
    const TestNet net(layer("batch_size: 2" + order) + R"(
      layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc"
              inner_product_param { num_output: 6 } }
      layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" })");
    const std::string error = error_of([&] {
      for (int pass = 0; pass < 4; ++pass) net->forward();
      net->check_labels();
    });
    EXPECT_TRUE(mentions(error, {"layer `loss`: record 6 (key `00000006", "`db` has label 6",
                                 "`fc` scores the classes 0 to 5", "net.prototxt:5:"}));
  }
}

TEST_F(DataLayer, RefusesWhatItCannotRead) {
  const std::vector<std::pair<std::string, std::string>> refusals = {
      {"layer { name: 'data' type: 'Data' top: 'x' data_param { source: 'no/such/db' batch_size: 1 "
       "} }",
       "LMDB `no/such/db`: there is no `no`"},
      {layer(""), "`batch_size` of 1 or more"},
      {layer("batch_size: 1", "crop_size: 4"), "2x3x3, which is too small"},
      {layer("batch_size: 1", "affine_param { rotate: 30 }"), "only AnnotatedData"},
      {layer("batch_size: 1", "mean_value: [1, 2, 3]"), "2 channels"},
      {layer("batch_size: 1", "mean_file: 'absent'"), "`absent` does not exist"},
  };
  for (const auto& refusal : refusals) {
    EXPECT_TRUE(mentions(error_of([&] { TestNet net(refusal.first); }),
                         {"layer `data`: ", refusal.second, "net.prototxt:1:"}));
  }
}

}  // namespace
}  // namespace lungo::test
