// The layers that read lists, HDF5 files and window files, and the one that writes HDF5.
#include <fmt/core.h>
#include <leveldb/db.h>

#include <numeric>
#include <set>

#include "data/fixtures.hpp"
#include "format/hdf5_file.hpp"
#include "format/stored_files.hpp"
#include "support/nets.hpp"

namespace lungo::test {
namespace {

using Floats = std::vector<float>;

// Each pixel is 10 * row + column, plus `base`.
std::string put_ramp(const std::string& path, int width, int height, int base = 0) {
  Image image(width, height, 1);
  for (int i = 0; i < width * height; ++i) image.pixels[i] = base + i / width * 10 + i % width;
  return put(path, encode_png(image));
}

Floats next(const TestNet& net, const std::string& blob) {
  net->forward();
  return net.read(blob);
}

std::string image_data(const std::string& options) {
  return "layer { name: 'd' type: 'ImageData' top: 'x' top: 'y' image_data_param { source: "
         "'list.txt' " +
         options + " } }";
}

TEST(ImageData, ReadsResizesAndWrapsRound) {
  const ScratchFolder scratch;
  put_ramp("photos/a b.png", 2, 1);
  put_ramp("photos/c.png", 4, 1, 100);
  put("list.txt",
      "\xEF\xBB\xBF"
      "a b.png 3\r\nc.png 5\r\n\r\n");
  const TestNet net(image_data(
      "root_folder: 'photos/' batch_size: 3 new_height: 1 new_width: 2 is_color: false"));
  EXPECT_EQ(next(net, "x"), (Floats{0, 1, 101, 103, 0, 1}));
  EXPECT_EQ(next(net, "y"), (Floats{5, 3, 5}));

  const TestNet colour(image_data("root_folder: 'photos/' scale: 7 } transform_param { scale: 2"));
  EXPECT_EQ(next(colour, "x"), (Floats{0, 2, 0, 2, 0, 2}));
  EXPECT_TRUE(
      mentions(error_of([&] { colour->forward(); }), {"c.png` (list.txt:2)", "new_height"}));
  EXPECT_TRUE(mentions(error_of([] { TestNet(image_data("")); }),
                       {"2 of its 2 images", "list.txt:1", "root_folder"}));
}

// Too rare to be found when it is opened. Its twin has a mean file, so all its records go as
// floats.
TEST(Data, ReadsOneRecordOfFloatsAmongBytes) {
  const ScratchFolder scratch;
  const Shape shape{1, 2, 3};
  std::vector<Datum> records(200, {.shape = shape, .bytes = "\1\2\3\4\5\6"});
  records[1] = {.shape = shape, .floats = {-0.5, 300, 0.25, 7, 8, 1e6}, .label = 1};
  write_datums("db", records);
  write_blob("mean", {.shape = {1, 1, 2, 3}, .values = Floats(6, 1), .four_axes = true});
  const auto net = [](const std::string& transform, bool shuffle) {
    return fmt::format(
        "layer {{ name: 'd' type: 'Data' top: 'x' top: 'y' transform_param {{ scale: 2 {} }} "
        "data_param {{ source: 'db' batch_size: 30 shuffle: {} }} }}",
        transform, shuffle);
  };
  const Floats first = next(TestNet(net("mean_value: 1", false)), "x");
  EXPECT_EQ(Floats(first.begin() + 5, first.begin() + 13),
            (Floats{10, -3, 598, -1.5, 12, 14, 1999998, 0}));

  const TestNet in_bytes(net("mean_value: 1 mirror: true crop_size: 2", true));
  const TestNet in_floats(net("mean_file: 'mean' mirror: true crop_size: 2", true));
  Index met = 0;
  for (int batch = 0; batch < 40; ++batch) {
    ASSERT_EQ(next(in_bytes, "x"), next(in_floats, "x")) << batch;
    met += std::ranges::count(in_bytes.read("y"), 1);
  }
  EXPECT_EQ(met, 6);
}

void put_rows(const std::string& path, Index first, Index rows, Index width = 2) {
  Floats values(rows * width);
  std::iota(values.begin(), values.end(), static_cast<float>(first * width));
  Hdf5File file = Hdf5File::create(path, "test file");
  file.append_rows("x", {rows, width}, values.data());
  std::iota(values.begin(), values.end(), static_cast<float>(first));
  file.append_rows("y", {rows}, values.data());
}

std::string hdf5_data(const std::string& options, const std::string& top = "y") {
  return "layer { name: 'd' type: 'HDF5Data' top: 'x' top: '" + top + "' hdf5_data_param { " +
         options + " } }";
}

TEST(Hdf5Data, StreamsAcrossFilesAndShufflesRowsWhole) {
  const ScratchFolder scratch;
  put("h5/list.txt", "a.h5\r\nb.h5\n");
  put_rows("h5/a.h5", 0, 3);
  put_rows("h5/b.h5", 3, 2);
  const TestNet net(hdf5_data("source: 'h5/list.txt' batch_size: 4"));
  EXPECT_EQ(next(net, "x"), (Floats{0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(next(net, "y"), (Floats{4, 0, 1, 2}));

  const TestNet shuffled(hdf5_data("source: 'h5/list.txt' batch_size: 5 shuffle: true"));
  std::set<Floats> orders;
  for (int epoch = 0; epoch < 4; ++epoch) {
    const Floats rows = next(shuffled, "y");
    EXPECT_EQ(std::set(rows.begin(), rows.end()).size(), 5U);
    for (std::size_t i = 0; i < rows.size(); ++i) EXPECT_EQ(shuffled.read("x")[2 * i], 2 * rows[i]);
    orders.insert(rows);
  }
  EXPECT_GT(orders.size(), 1U);
}

TEST(Hdf5Data, ReadsAFileOfSeveralBlocks) {
  const ScratchFolder scratch;
  put("list.txt", "wide.h5");
  put_rows("wide.h5", 0, 7, 100000);
  const TestNet net(hdf5_data("source: 'list.txt' batch_size: 7"));
  const Floats values = next(net, "x");
  for (std::size_t i = 0; i < values.size(); i += 9973) ASSERT_EQ(values[i], i);
}

TEST(Hdf5Data, NamesWhatIsWrong) {
  const ScratchFolder scratch;
  put_rows("a.h5", 0, 3);
  put_rows("b.h5", 0, 3, 4);
  put("list.txt", "a.h5\nb.h5\n");
  const auto error = [](const std::string& source, const std::string& top = "y") {
    return error_of([&] { TestNet(hdf5_data("batch_size: 1 source: '" + source + "'", top)); });
  };
  EXPECT_TRUE(mentions(error("list.txt"), {"list.txt:2", "has shape 3x4, and 3x2 is needed"}));
  EXPECT_TRUE(mentions(error("list.txt", "label"), {"no dataset `label`", "`x` or `y`"}));
  EXPECT_TRUE(mentions(error("a.h5"), {"is an HDF5 file, and `source` takes a list"}));
}

TEST(Hdf5Output, AppendsEachBatchFromAMemoryDataLayer) {
  const ScratchFolder scratch;
  {
    const TestNet net(R"(
      layer { type: 'MemoryData' top: 'x' top: 'y' memory_data_param { batch_size: 1 channels: 2 height: 1 width: 1 } }
      layer { type: 'HDF5Output' bottom: 'x' bottom: 'y' hdf5_output_param { file_name: 'out.h5' } })");
    for (const float value : {1.0F, 5.0F}) {
      net.write("x", {value, value + 1});
      net.write("y", {-value});
      net->forward();
    }
  }
  const Hdf5File file = Hdf5File::open("out.h5", "output");
  EXPECT_EQ(file.shape("label"), (Shape{2, 1, 1, 1}));
  EXPECT_EQ(file.read("data"), (Floats{1, 2, 5, 6}));
  EXPECT_EQ(file.read("label"), (Floats{-1, -5}));
}

std::string window_data(const std::string& options, int crop) {
  return "layer { name: 'd' type: 'WindowData' top: 'x' top: 'y' transform_param { mean_value: 1 "
         "crop_size: " +
         std::to_string(crop) + " } window_data_param { source: 'windows.txt' " + options + " } }";
}

TEST(WindowData, PutsBackgroundFirstAndLeavesWhatIsOutsideBlank) {
  const ScratchFolder scratch;
  put_ramp("a.png", 8, 8, 1);
  put("windows.txt",
      "# 0\r\na.png\r\n1\r\n8\r\n8\r\n3\r\n7 0.9 0 0 1 1\r\n7 0.1 4 2 5 3\r\n7 0.4 6 6 7 7\r\n");
  const TestNet net(window_data("batch_size: 2 fg_fraction: 0.5 bg_threshold: 0.3", 2));
  EXPECT_EQ(next(net, "x"), (Floats{24, 25, 34, 35, 0, 1, 10, 11}));
  EXPECT_EQ(net.read("y"), (Floats{0, 7}));

  // With its context the object spans -1 to 3, so the first of five rows and columns is blank.
  const TestNet padded(window_data("batch_size: 1 fg_fraction: 1 context_pad: 1", 5));
  const Floats crop = next(padded, "x");
  EXPECT_EQ(Floats(crop.begin(), crop.begin() + 15),
            (Floats{0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 0, 10, 11, 12, 13}));

  EXPECT_TRUE(
      mentions(error_of([] { TestNet(window_data("batch_size: 4 fg_threshold: 0.95", 2)); }),
               {"no window that counts as an object"}));
  put("windows.txt", "# 0\na.png\n1 8 8\n1\n7 high 0 0 1 1\n");
  EXPECT_TRUE(mentions(error_of([] { TestNet(window_data("batch_size: 1", 2)); }),
                       {"windows.txt:5", "an overlap should stand here"}));
}

TEST(LevelDb, IsConvertedAsItsErrorAdvisesAndLeftUntouched) {
  const ScratchFolder scratch;
  leveldb::Options options;
  options.create_if_missing = true;
  leveldb::DB* database = nullptr;
  ASSERT_TRUE(leveldb::DB::Open(options, "old_db", &database).ok());
  database->Put({}, "a", serialize({.shape = {1, 1, 1}, .floats = {0.5F}, .label = 4}));
  database->CompactRange(nullptr, nullptr);  // So one record is in a table, and one in the log.
  database->Put({}, "b", serialize({.shape = {1, 1, 1}, .floats = {-2}, .label = 6}));
  delete database;

  const auto net = [](const std::string& source) {
    return "layer { type: 'Data' top: 'x' top: 'y' data_param { batch_size: 2 source: '" + source +
           "' } }";
  };
  EXPECT_TRUE(mentions(error_of([&] { TestNet(net("old_db")); }),
                       {"is a LevelDB", "lungo convert old_db NEW_LMDB"}));
  const std::string before = run_shell("cksum old_db/*").out;
  ASSERT_EQ(run_lungo("convert old_db new_db").status, 0);
  EXPECT_EQ(run_shell("cksum old_db/*").out, before);
  EXPECT_EQ(next(TestNet(net("new_db")), "x"), (Floats{0.5F, -2}));
}

}  // namespace
}  // namespace lungo::test
