// `lungo convert` and `lungo mean`, as people run them.
#include <algorithm>
#include <filesystem>

#include "data/fixtures.hpp"
#include "format/stored_files.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Strings = std::vector<std::string>;

class Convert : public testing::Test {
 protected:
  // Returns each record as "<key> <label>".
  Strings convert(const std::string& arguments) {
    outcome = run_lungo("convert --overwrite " + arguments + " db");
    if (outcome.status != 0) return {outcome.err};
    const Database database("db");
    Strings records;
    for (Index i = 0; i < database.size(); ++i) {
      const Record record = database.record(i);
      records.push_back(std::string(record.key) + " " +
                        std::to_string(parse_datum(record.value).label));
    }
    return records;
  }

  static Datum datum(Index i) { return parse_datum(Database("db").record(i).value); }

  static void expect_refusal(const std::string& arguments, const Strings& parts, int status = 1) {
    const Outcome refused = run_lungo("convert " + arguments + " refused");
    EXPECT_EQ(refused.status, status) << arguments;
    EXPECT_TRUE(mentions(refused.err, parts));
    EXPECT_EQ(run_shell("find . -name 'refused*'").out, "");
  }

  static void put_images(const Strings& paths) {
    int seed = 0;
    for (const std::string& path : paths) put(path, encode_png(noise(4, 3, 3, seed++)));
  }

  ScratchFolder scratch;
  Outcome outcome;
};

std::string idx(const std::vector<int>& dims, const std::string& values) {
  std::string bytes = integer_bytes(0x800 + dims.size(), 4, true);
  for (const int dim : dims) bytes += integer_bytes(dim, 4, true);
  return bytes + values;
}

TEST_F(Convert, WritesTheRecordsAndTheMeanThatCaffeWrites) {
  LUNGO_NEEDS_SHARED();
  const std::string stored = shared_path("corpus/stored/");
  ASSERT_EQ(convert(stored + "list.txt --root=" + stored + "images").size(), 20);
  const Database ours("db");
  const Database caffes(stored + "raw_lmdb");
  for (Index i = 0; i < 20; ++i) {
    EXPECT_EQ(ours.record(i).key, caffes.record(i).key);
    EXPECT_TRUE(ours.record(i).value == caffes.record(i).value) << i;
  }
  ASSERT_EQ(run_lungo("mean " + stored + "raw_lmdb new/mean.binaryproto").status, 0);
  EXPECT_TRUE(contents("new/mean.binaryproto") == contents(stored + "mean.binaryproto"));
}

TEST_F(Convert, OddLists) {
  LUNGO_NEEDS_SHARED();
  const std::string lists = shared_path("data/wild/lists/");
  EXPECT_EQ(convert(lists + "spaces.txt"),
            (Strings{"00000000_my photos/cat 1.jpg 0", "00000001_dog.jpg 1", "00000002_猫.jpg 0"}));
  EXPECT_EQ(convert(lists + "tabs-crlf.txt"),
            (Strings{"00000000_dog.jpg 1", "00000001_my photos/cat 1.jpg 0"}));
  expect_refusal(lists + "no-label.txt", {"line 2 has no label", "no-label.txt:2"});
}

TEST_F(Convert, ListsAsPeopleTypeThem) {
  put_images({"set/a b.png", "set/sub/c.png"});
  for (const char* line :
       {"a b.png 12", "\xEF\xBB\xBF\r\n a b.png\t 12 \r\n\r\n", "\"a b.png\",\"12\"",
        "# pets\na b.png;12.0;;\n;;\n", "a b.png\u00A012\u00A0\n\x1A"}) {
    EXPECT_EQ(convert(put("set/list.txt", line)), Strings{"00000000_a b.png 12"});
  }
  EXPECT_EQ(convert(put("l", "sub\\c.png -1") + " --root=set"), Strings{"00000000_sub\\c.png -1"});
  EXPECT_EQ(convert(put("l", "/sub/c.png 1") + " --root=set"), Strings{"00000000_/sub/c.png 1"});

  expect_refusal(put("l", "file,label\nc.png,0.5\nc.png,4294967296"),
                 {"line 1", "heading", "line 2", "line 3"});
  expect_refusal(put("l", "\n"), {"names no image"});
  expect_refusal(put("l", "c.png 0"), {"`c.png`", "--root"});
  expect_refusal(put("set/l", "x.png 0\na b.png 0\ny\x7F.png 1"),
                 {"2 of 3", "`set/x.png` (set/l:1): it does not exist", "y\\x7f.png"});
}

TEST_F(Convert, Mnist) {
  put("m/train-images-idx3-ubyte", idx({2, 1, 3}, "abcdef"));
  put("m/train-labels-idx1-ubyte", idx({2}, "\7\xC8"));
  put("m/t10k-images.idx3-ubyte", idx({1, 2, 1}, "gh"));
  put("m/t10k-labels.idx1-ubyte", idx({1}, "\3"));
  ASSERT_EQ(run_shell("gzip m/t10k-* && gzip -k m/train-images*").status, 0);
  for (const char* source : {"m --split=train", "m/train-images-idx3-ubyte.gz"}) {
    EXPECT_EQ(convert(source), (Strings{"00000000 7", "00000001 200"}));
    EXPECT_EQ(datum(1).shape, (Shape{1, 1, 3}));
    EXPECT_EQ(datum(1).bytes, "def");
  }
  EXPECT_EQ(convert("m --split=test"), Strings{"00000000 3"});
  for (const std::string split : {"train", "test"})
    EXPECT_EQ(run_lungo("convert m m/" + split + "_lmdb --split=" + split).status, 0);
  const std::string labels = " --labels=m/t10k-labels.idx1-ubyte.gz";
  EXPECT_EQ(convert(put("odd", idx({1, 1, 1}, "x")) + labels), Strings{"00000000 3"});

  const std::string packed = contents("m/t10k-images.idx3-ubyte.gz");
  expect_refusal("m", {"`--split` as `train` or `test`"});
  expect_refusal("odd", {"--labels"});
  expect_refusal("m --split=train" + labels, {"2 images", "1 label"});
  expect_refusal("m --split=train --root=m", {"`--root` means nothing"});
  expect_refusal("m/train-labels-idx1-ubyte", {"not an idx file of images"});
  expect_refusal(put("cut", idx({1, 2, 2}, "abc")) + labels, {"truncated"});
  expect_refusal(put("cut.gz", packed.substr(0, packed.size() - 4)) + labels, {"truncated"});
  expect_refusal(put("huge", idx({1, -1, -1}, "")) + labels, {"damaged"});
}

TEST_F(Convert, Cifar) {
  const std::string red = std::string(1024, '\x64') + std::string(2048, '\0');
  Strings expected;
  for (char i = 1; i <= 5; ++i) {
    put("ten/data_batch_" + std::to_string(i) + ".bin", i + red);
    expected.push_back("0000000" + std::to_string(i - 1) + " " + std::to_string(i));
  }
  put("ten/batches.meta.txt", "a\nb\nc\nd\ne\nf\n\n");
  EXPECT_EQ(convert("ten --split=train"), expected);
  EXPECT_TRUE(datum(4).bytes == red);
  EXPECT_EQ(contents("db/labels.txt"), "a\nb\nc\nd\ne\nf\n");
  EXPECT_EQ(convert("ten/data_batch_2.bin --gray"), Strings{"00000000 2"});
  EXPECT_EQ(datum(0).bytes, std::string(1024, 30));

  put_images({"mine/a/1.png"});
  expect_refusal("ten/data_batch_2.bin mine", {"different orders"});

  put("hundred/test.bin", "\4\x63" + red);
  EXPECT_EQ(convert("hundred --split=test"), Strings{"00000000 99"});
  EXPECT_FALSE(fs::exists("db/labels.txt"));
  expect_refusal("ten --split=test", {"test_batch.bin` does not exist"});
  expect_refusal(put("test_batch.bin", red), {"truncated", "3073"});
  expect_refusal(put("mine.bin", "\x0A" + red), {"label 10"});
}

TEST_F(Convert, FoldersKeepTheirLabelsInEverySplit) {
  put_images({"pets/train/dog/1.png", "pets/train/cat/deep/2.PNG", "pets/train/cat/3",
              "pets/train/cat/._2.png", "pets/train/__MACOSX/4.png", "pets/test/dog/5.png",
              "more/dog/6.png", "strays/Dog/7.png"});
  put("pets/train/cat/Thumbs.db", "x");
  put("pets/train/cat/notes.txt", "x");
  fs::create_directory_symlink("..", "pets/train/cat/deep/loop");
  EXPECT_EQ(convert("pets --split=train --noshuffle"),
            (Strings{"00000000_cat/3 0", "00000001_cat/deep/2.PNG 0", "00000002_dog/1.png 1"}));
  EXPECT_TRUE(mentions(outcome.err, {"1 file left out", "notes.txt"}));
  EXPECT_EQ(contents("db/labels.txt"), "cat\ndog\n");
  EXPECT_EQ(convert("more --classes=db"), Strings{"00000000_dog/6.png 1"});
  EXPECT_EQ(convert("pets --split=test"), Strings{"00000000_dog/5.png 1"});
  EXPECT_EQ(convert("pets/test/"), Strings{"00000000_dog/5.png 1"});

  expect_refusal("pets", {"`train` or `test`"});
  expect_refusal("pets --split=tset", {"did you mean `test`"});
  expect_refusal("strays --classes=db", {"`Dog`", "did you mean `dog`"});
  expect_refusal("more --classes=" + put("names", "dog\r\ndog"), {"twice"});
  expect_refusal("more/dog", {"one folder for each class"});
}

TEST_F(Convert, FoldersKeepSplitsAtAnyDepth) {
  put_images({"a/cat/train/1.png", "a/cat/train/2.png", "a/cat/test/3.png", "a/dog/train/4.png",
              "zip/pets/train/cat/5.png", "zip/pets/test/cat/6.png"});
  EXPECT_EQ(convert("a --split=test"), Strings{"00000000_cat/test/3.png 0"});
  EXPECT_EQ(convert("a --split=train").size(), 3);
  expect_refusal("zip --split=all", {"name `zip/pets`"});
  put("zip/pets/data.yaml", "train: train\ntest: test\nnames: [cat, dog]");
  put_images({"zip/pets/train/dog/7.png", "v/bus/a/1.png", "v/car/a/2.png", "v/train/a/3.png"});
  EXPECT_EQ(convert("zip/pets --split=test"), Strings{"00000000_cat/6.png 0"});
  expect_refusal("v --split=all", {"may be a split, or a class like `bus`"});
}

TEST_F(Convert, FoldersAreShuffledAlikeOnAnyNumberOfThreads) {
  for (int i = 0; i < 40; ++i)
    put_images({"set/" + std::to_string(i / 20) + "/" + std::to_string(i)});
  const Strings records = convert("set --threads=1");
  const std::string file = contents("db/data.mdb");
  ASSERT_EQ(records.size(), 40);
  EXPECT_NEAR(std::count_if(records.begin(), records.begin() + 20,
                            [](const std::string& record) { return record.ends_with(" 0"); }),
              10, 5);
  convert("set --threads=7");
  EXPECT_TRUE(contents("db/data.mdb") == file);
  EXPECT_NE(convert("set --seed=1"), records);
}

TEST_F(Convert, ResizesEncodesAndReports) {
  const Image wide = noise(8, 2, 3);
  const std::string jpeg = encode_jpeg(noise(4, 4, 1));
  put("set/a/1.png", encode_png(wide));
  put("set/a/2.jpg", jpeg);
  convert("set --noshuffle --json");
  EXPECT_EQ(datum(1).shape, (Shape{3, 4, 4}));
  EXPECT_TRUE(mentions(outcome.err, {"1 image not 3x2x8", "--resize", "in grey", "2.jpg"}));
  EXPECT_TRUE(
      mentions(outcome.out, {R"("records":2,"shape":null)", R"("classes":["a"],"grey":1)"}));

  convert("set --noshuffle --resize=5x3 --gray --encode=png");
  EXPECT_EQ(decode_image(datum(0).bytes).image.pixels,
            resized(with_channels(wide, 1), 5, 3).pixels);
  EXPECT_EQ(outcome.out, "Wrote 2 records of 1x3x5 to `db`, with 1 label\n");
  convert("set --noshuffle --encode=original");
  EXPECT_TRUE(datum(1).bytes == jpeg);
  convert("set --noshuffle --gray --encode=jpg");
  EXPECT_TRUE(datum(0).bytes == encode_jpeg(with_channels(wide, 1)) && datum(1).bytes == jpeg);

  expect_refusal("set --resize=5by3", {"256x256"}, 2);
  expect_refusal("set --encode=original --resize=4", {"cannot resize"}, 2);
  expect_refusal("set --format=folder", {"did you mean `folders`"});
}

TEST_F(Convert, ListsEveryBadImage) {
  put_images({"set/a/good.png"});
  put("set/a/cut.jpg", encode_jpeg(noise(32, 32, 3)).substr(0, 900));
  put("set/a/page.jpg", "<html>");
  const Strings parts = {"cut.jpg`: it is not a readable JPEG (truncated)", "page.jpg", "HTML"};
  expect_refusal("set", parts);
  EXPECT_EQ(convert("set --skip_bad --noshuffle"), Strings{"00000001_a/good.png 0"});
  EXPECT_TRUE(mentions(outcome.err, parts));
  fs::remove("set/a/good.png");
  expect_refusal("set --skip_bad", {"2 of 2"});
}

TEST_F(Convert, AFullDiskIsNamed) {
  put_images({"set/a/1.png"});
  outcome = run_shell("trap '' XFSZ; ulimit -f 200; '" + build_path("bin/lungo") +
                      "' convert set --resize=1000 db");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"the disk takes no more"}));
  EXPECT_EQ(run_shell("ls").out, "set\n");
}

TEST(Mean, MixesGreyWithColourAndNeedsOneSizeOnlyForAFile) {
  const ScratchFolder scratch;
  const Datum grey = encoded(encode_png(image_from_planes("\x0A\x14", 2, 1, 1)));
  const Datum colour = encoded(encode_png(image_from_planes("\0\0\2\2\4\5"s, 2, 1, 3)));
  write_datums("mixed", {grey, colour, grey, colour});
  EXPECT_EQ(run_lungo("mean mixed mean").out,
            "mean_value: 7.5\nmean_value: 8.5\nmean_value: 9.75\n");
  EXPECT_EQ(read_blob("mean").shape, (Shape{1, 3, 1, 2}));
  EXPECT_EQ(read_blob("mean").values, (std::vector<float>{5, 10, 6, 11, 7, 12.5}));

  write_datums("sizes", {grey, {.shape = {1, 1, 1}, .floats = {-3}}});
  EXPECT_EQ(run_lungo("mean sizes --json").out, "{\"records\":2,\"mean_values\":[9.0]}\n");
  EXPECT_TRUE(
      mentions(run_lungo("mean sizes mean").err, {"record 1", "1x1x1", "1x1x2", "--resize"}));
  EXPECT_TRUE(mentions(run_lungo("mean mixed mixed/data.mdb").err, {"cannot be the mean file"}));
}

}  // namespace
}  // namespace lungo::test
