// From a database to batches.
#include "data/loader.hpp"

#include <atomic>
#include <csignal>
#include <map>
#include <set>
#include <thread>

#include "data/datum_dataset.hpp"
#include "data/permutation.hpp"
#include "device/backend.hpp"
#include "fixtures.hpp"
#include "format/stored_files.hpp"

namespace lungo::test {
namespace {

using Floats = std::vector<float>;

// The data, and then the label.
Floats sample(const Dataset& dataset, Index record, int seed = 0) {
  Floats values(dataset.sample_shapes()[0].count() + 1);
  dataset.load(record, Random(seed), std::vector{values.data(), &values.back()});
  if (const std::optional<PixelCoding> coding = dataset.pixel_coding()) {
    const Floats bytes = values;
    normalize_pixels(*open_cpu({}), *coding, bytes.data(), nullptr,
                     {values.data(), Shape{1}.append(dataset.sample_shapes()[0])});
  }
  return values;
}

TEST(Database, GrowsItsMapAndReadsInAnyOrder) {
  const ScratchFolder scratch;
  std::vector<std::string> records(40);
  for (int i = 0; i < 40; ++i) records[i].assign(300'000 + i, static_cast<char>(i));
  write_records("new/parents/db/", records);
  const Database by_folder("new/parents/db");
  const Database by_file("new/parents/db/data.mdb");
  ASSERT_EQ(by_folder.size(), 40);
  for (const int i : {17, 39, 0}) {
    EXPECT_TRUE(by_folder.record(i).value == records[i] && by_file.record(i).value == records[i]);
  }
  EXPECT_EQ(by_folder.describe(17), "record 17 (key `00000017`) of `new/parents/db`");
  EXPECT_EQ(run_shell("find new -type f").out, "new/parents/db/data.mdb\n");
}

TEST(Database, SaysWhyItCannotBeRead) {
  const ScratchFolder scratch;
  const std::string whole = contents(
      write_records("whole", std::vector<std::string>(200, std::string(500, 'x'))) + "/data.mdb");
  put("cut/data.mdb", whole.substr(0, whole.size() / 2));
  put("stub/data.mdb", whole.substr(0, 4096));
  put("nothing/data.mdb", "");
  put("holes/data.mdb", whole.substr(0, 40960) + std::string(8192, '\0') + whole.substr(49152));
  put("level/CURRENT", "MANIFEST-000002\n");
  put("folder/file", std::string(20000, 'x'));
  write_records("empty", {});
  const std::map<std::string, std::string> cases = {{"no/such/db", "there is no `no`"},
                                                    {"cut", "is truncated: it has"},
                                                    {"stub", "truncated"},
                                                    {"nothing", "0 bytes"},
                                                    {"holes", "damaged at record"},
                                                    {"level", "LevelDB"},
                                                    {"folder", "holds no `data.mdb`"},
                                                    {"folder/file", "not an LMDB"},
                                                    {"empty", "is empty"}};
  for (const auto& entry : cases) {
    EXPECT_TRUE(mentions(error_of([&] { Database(entry.first).record(199); }),
                         {entry.first, entry.second}));
  }
}

TEST(DatabaseWriter, LosesNothingAndLeavesNothing) {
  const ScratchFolder scratch;
  write_records("db", {"old"});
  put("db/notes.txt", "mine");
  put("photos/cat.jpg", "mine");
  const std::string before = run_shell("find . | sort").out;
  EXPECT_TRUE(mentions(error_of([] { DatabaseWriter("db").commit(); }), {"exists already"}));
  const CommandFiles command(/*overwrite*/ true);
  for (const char* path : {"photos", "photos/cat.jpg"}) {
    EXPECT_TRUE(mentions(error_of([&] { DatabaseWriter{path}.commit(); }), {"not an LMDB"}));
  }
  DatabaseWriter("db").put("key", "abandoned");
  DatabaseWriter("other").put("key", "abandoned");
  const auto interrupt = [] {
    std::signal(SIGINT, SIG_DFL);
    const DatabaseWriter writer("other");
    std::raise(SIGINT);
  };
  EXPECT_EXIT(interrupt(), testing::KilledBySignal(SIGINT), "");
  EXPECT_EQ(run_shell("find . | sort").out, before);
  EXPECT_EQ(Database("db").record(0).value, "old");

  write_records("db", {"new"});
  EXPECT_EQ(Database("db").record(0).value, "new");
  EXPECT_EQ(contents("db/notes.txt"), "mine");
}

TEST(DatumDataset, ReadsWhatCaffeReads) {
  LUNGO_NEEDS_SHARED();
  // The JPEGs' pixels come from libjpeg 9, which scales colour up in another way than
  // libjpeg-turbo.
  for (const auto& [kind, mean_error] : {std::pair("raw", 0.0), std::pair("jpeg", 1.5)}) {
    const std::string stem = shared_path("corpus/stored/") + kind;
    const auto dataset = open_datum_dataset(stem + "_lmdb", {}, {});
    ASSERT_EQ(dataset->size(), 20);
    ASSERT_EQ(dataset->sample_shapes(), (std::vector<Shape>{{3, 10, 12}, {}}));
    const std::string array = contents(stem + "_pixels.npy");
    auto pixel = array.end() - Index{20} * 360;
    double error = 0;
    for (int record = 0; record < 20; ++record) {
      const Floats values = sample(*dataset, record);
      for (int i = 0; i < 360; ++i)
        error += std::abs(values[i] - static_cast<std::uint8_t>(*pixel++));
      EXPECT_EQ(values.back(), record % 3);
    }
    EXPECT_LE(error / (20 * 360), mean_error);
  }
}

TEST(DatumDataset, TransformsAsCaffeDoes) {
  const ScratchFolder scratch;
  const Shape shape{1, 2, 3};
  write_datums("db", {{.shape = shape, .bytes = "\1\2\3\4\5\xFF", .label = 7},
                      {.shape = shape, .floats = {1, 2, 3, 4, 5, 255}, .label = 7}});
  write_blob("mean", {.shape = {1, 1, 2, 3}, .values = {0, 1, 3, 0, 0, 5}, .four_axes = true});
  const std::vector<std::pair<Transform, std::set<Floats>>> cases = {
      {{.scale = 2, .mean_values = {1}}, {{0, 2, 4, 6, 8, 508, 7}}},
      {{.mirror = true}, {{1, 2, 3, 4, 5, 255, 7}, {3, 2, 1, 255, 5, 4, 7}}},
      {{.crop_size = 1}, {{2, 7}}},
      {{.crop_size = 1, .training = true}, {{1, 7}, {2, 7}, {3, 7}, {4, 7}, {5, 7}, {255, 7}}},
      {{.mirror = true, .crop_size = 2, .mean_file = "mean", .training = true},
       {{1, 1, 4, 5, 7}, {1, 1, 5, 4, 7}, {1, 0, 5, 250, 7}, {0, 1, 250, 5, 7}}},
  };
  for (const auto& [transform, expected] : cases) {
    const auto dataset = open_datum_dataset("db", transform, {});
    for (const int record : {0, 1}) {
      std::set<Floats> seen;
      for (int seed = 0; seed < 60; ++seed) seen.insert(sample(*dataset, record, seed));
      EXPECT_EQ(seen, expected);
    }
  }
}

TEST(DatumDataset, DecodesToTheChannelsOfTheNet) {
  const ScratchFolder scratch;
  const Datum grey = encoded(encode_png(image_from_planes("\x50", 1, 1, 1)));
  const Datum colour = encoded(encode_png(image_from_planes("\x0A\x14\x64", 1, 1, 3)));
  write_datums("grey_first", {grey, colour});
  write_datums("colour_first", {colour, grey});
  const auto with_means = open_datum_dataset("grey_first", {.mean_values = {1, 2, 3}}, {});
  EXPECT_EQ(sample(*with_means, 0), (Floats{79, 78, 77, 0}));
  EXPECT_EQ(sample(*with_means, 1), (Floats{9, 18, 97, 0}));
  EXPECT_EQ(sample(*open_datum_dataset("colour_first", {}, {}), 1), (Floats{80, 80, 80, 0}));
  EXPECT_EQ(sample(*open_datum_dataset("colour_first", {.force_gray = true}, {}), 0),
            (Floats{43, 0}));
  EXPECT_EQ(sample(*open_datum_dataset("grey_first", {.force_color = true}, {}), 0).size(), 4);
}

TEST(DatumDataset, NamesTheRecordAndTheRemedy) {
  const ScratchFolder scratch;
  write_records(
      "db", {serialize(raw_datum(noise(4, 4, 3), 0)), serialize(raw_datum(noise(5, 4, 3), 0)),
             serialize({.shape = {3, 4, 4}, .bytes = "short"}), "plain text",
             serialize(encoded(encode_jpeg(noise(4, 4, 3)).substr(0, 300))), "\x0A\x03\x22\x01x"});
  write_blob("mean", {.shape = {1, 1, 1, 1}, .values = {0}});
  struct Case {
    Transform transform;
    Index record;
    std::vector<std::string> parts;
  };
  const std::vector<Case> cases = {
      {{}, 1, {"record 1 (key `00000001`) of `db`", "3x4x5", "3x4x4", "--resize"}},
      {{.crop_size = 4}, 1, {"no error"}},
      {{}, 2, {"record 2", "holds 5 values"}},
      {{}, 3, {"record 3", "not a Datum"}},
      {{}, 4, {"record 4", "JPEG (truncated)"}},
      {{}, 5, {"AnnotatedDatum"}},
      {{.crop_size = 5}, 0, {"too small for `crop_size: 5`"}},
      {{.mean_values = {1, 2}}, 0, {"3 channels", "2 times"}},
      {{.mean_file = "mean"}, 0, {"mean file `mean` is 1x1x1"}},
      {{.mean_file = "mean", .mean_values = {1}}, 0, {"both set"}},
      {{.force_color = true, .force_gray = true}, 0, {"both set"}},
  };
  for (const Case& entry : cases) {
    EXPECT_TRUE(mentions(
        error_of([&] { sample(*open_datum_dataset("db", entry.transform, {}), entry.record); }),
        entry.parts));
  }
}

TEST(Permutation, IsOneToOneAndEvenlyMixed) {
  for (const Index size : {1, 2, 3, 63, 64, 65, 1000, 4097}) {
    std::set<Index> seen;
    for (Index i = 0; i < size; ++i) seen.insert(permuted(i, size, Random(size)));
    EXPECT_EQ(seen.size(), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
  std::map<Index, int> orders;
  for (int seed = 0; seed < 4800; ++seed) {
    Index order = 0;
    for (Index i = 0; i < 4; ++i) order = 4 * order + permuted(i, 4, Random(seed));
    ++orders[order];
  }
  EXPECT_EQ(orders.size(), 24);
  for (const auto& [order, count] : orders) EXPECT_NEAR(count, 200, 60) << order;
}

// Eleven records, whose tops are a draw and the record's number.
struct Numbers : Dataset {
  Index size() const override { return 11; }
  std::vector<Shape> sample_shapes() const override { return {{1}, {}}; }
  std::string describe(Index record) const override { return std::to_string(record); }
  void load(Index record, Random random, std::span<float* const> tops) const override {
    before_load(record);
    *tops[0] = random.uniform(0);
    *tops[1] = static_cast<float>(record);
  }
  std::function<void(Index)> before_load = [](Index) {};
};

struct Rig {
  explicit Rig(const LoaderOptions& options, const Numbers& numbers = {},
               std::function<void(int)> wait = {})
      : batch_size(options.batch_size),
        labels_at(Loader::top_offset(numbers, batch_size, 1)),
        slots(3, Floats(Loader::slot_floats(numbers, batch_size))),
        loader(std::make_shared<Numbers>(numbers), options,
               {slots[0].data(), slots[1].data(), slots[2].data()}, std::move(wait)) {}

  std::vector<std::pair<float, float>> take(int batches) {
    std::vector<std::pair<float, float>> samples;
    while (batches-- > 0) {
      const Floats& slot = slots[loader.next()];
      for (Index i = 0; i < batch_size; ++i) samples.emplace_back(slot[i], slot[labels_at + i]);
    }
    return samples;
  }

  Index batch_size;
  Index labels_at;
  std::vector<Floats> slots;
  Loader loader;
};

void rest(int microseconds) {
  std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
}

TEST(Loader, ASampleDependsOnItsPositionAlone) {
  Numbers uneven;
  uneven.before_load = [](Index record) { rest(record == 3 ? 1500 : 0); };
  for (const bool shuffle : {false, true}) {
    for (const auto& [threads, start] : {std::pair(1, 0), std::pair(2, 7), std::pair(5, 40)}) {
      const LoaderOptions options{4, shuffle, threads, Random(9), start};
      Rig rig(options, uneven);
      EXPECT_EQ(rig.labels_at, 64);
      Index position = start;
      for (const auto& [draw, record] : rig.take(40)) {
        ASSERT_EQ(draw, Random(9).fork(position).uniform(0));
        ASSERT_EQ(record, shuffle ? options.record_at(uneven, position) : position % 11);
        ++position;
      }
    }
  }
}

TEST(Loader, EachEpochHasEveryRecordInANewOrder) {
  const LoaderOptions options{.shuffle = true};
  std::set<std::vector<Index>> orders;
  for (Index epoch = 0; epoch < 5; ++epoch) {
    std::vector<Index> order(11);
    for (Index i = 0; i < 11; ++i) order[i] = options.record_at(Numbers(), 11 * epoch + i);
    EXPECT_EQ(std::set(order.begin(), order.end()).size(), 11);
    orders.insert(order);
  }
  EXPECT_EQ(orders.size(), 5);
}

TEST(Loader, TheEarliestErrorComesWithItsOwnBatch) {
  Numbers numbers;
  numbers.before_load = [](Index record) {
    rest(record == 5 ? 20'000 : 1500);
    if (record >= 5) throw Error("bad " + std::to_string(record));
  };
  Rig rig({.batch_size = 4, .threads = 4}, numbers);
  rest(40'000);
  EXPECT_EQ(rig.take(1).back().second, 3);
  for (int call = 0; call < 2; ++call) {
    EXPECT_TRUE(mentions(error_of([&] { rig.take(1); }), {"bad 5"}));
  }
}

TEST(Loader, ReportsAStallWithItsRecordAndGoesOnWaiting) {
  Numbers numbers;
  numbers.before_load = [](Index record) { rest(record == 2 ? 300'000 : 0); };
  testing::internal::CaptureStderr();
  Rig rig({.batch_size = 4, .patience = std::chrono::milliseconds(50)}, numbers);
  EXPECT_EQ(rig.take(1).back().second, 3);
  EXPECT_TRUE(mentions(testing::internal::GetCapturedStderr(),
                       {"no data has arrived for 0.05 s", "still reading " + numbers.describe(2)}));
}

TEST(Loader, RefillsOnlySlotsThatAreReleasedAndReusable) {
  std::atomic<int> loads = 0;
  Numbers numbers;
  numbers.before_load = [&](Index) { ++loads; };
  Rig rig({.batch_size = 2, .threads = 3}, numbers, [](int slot) {
    if (slot == 1) throw Error("the device is lost");
  });
  rig.take(1);
  rest(20'000);
  EXPECT_LE(loads, 6);
  EXPECT_EQ(rig.take(3).back().second, 7);
  EXPECT_TRUE(mentions(error_of([&] { rig.take(1); }), {"device is lost"}));
  EXPECT_EQ(rig.slots[1][rig.labels_at], 2);
}

TEST(Loader, WorkersTakeNoSignalsAndStopInMidBatch) {
  std::atomic<int> loads = 0;
  Numbers numbers;
  numbers.before_load = [&](Index) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGINT), 1);
    ++loads;
    rest(1000);
  };
  {
    const Rig rig({.batch_size = 10'000, .threads = 2}, numbers);
    while (loads == 0) rest(100);
  }
  EXPECT_LT(loads, 10'000);
}

}  // namespace
}  // namespace lungo::test
