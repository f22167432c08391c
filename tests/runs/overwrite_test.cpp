// No verb replaces what it did not make.
#include <filesystem>

#include "format/npy.hpp"
#include "runs/colours.hpp"
#include "support/shapes.hpp"

namespace lungo::test {
namespace {

constexpr const char* kPair = " --model=net.prototxt --weights=run_iter_12.caffemodel ";

TEST(Overwriting, EachVerbReplacesItsOwnOutputAndNothingElse) {
  const ScratchFolder scratch;
  put_small_job();
  train();
  put_shapes("boxes", 1);
  put("a.png", encode_png(noise(8, 8, 3)));
  const std::string pair = kPair;
  const std::map<std::string, std::string> outputs = {
      {"export" + pair + "--out=x.onnx", "x.onnx"},
      {"export" + pair + "--out=x.prototxt", "x.prototxt"},
      {"export" + pair + "--out=y.prototxt", "y.caffemodel"},
      {"predict" + pair + "--out=seen a.png", "seen/predictions.json"},
      {"predict" + pair + "--out=blobs --blobs=scores a.png", "blobs/a/scores.npy"},
      {"time --model=net.prototxt --iterations=1 --trace=t.json", "t.json"},
      {"mean db m.binaryproto", "m.binaryproto"},
      {"report .", "report.html"},
      {"inspect --out=drawn boxes", "drawn/000000_0.jpg"}};
  for (const auto& [command, file] : outputs) {
    for (int again = 0; again < 2; ++again) ASSERT_EQ(run_lungo(command).status, 0) << command;
    ASSERT_TRUE(std::filesystem::exists(file)) << file << run_shell("ls -R").out;
    for (const std::string& precious : {contents("run_iter_12.caffemodel"),
                                        contents("net.prototxt"), encode_jpeg(noise(8, 8, 3))}) {
      put(file, precious);
      EXPECT_TRUE(mentions(refusal_of(command), {file, "--overwrite"}));
      EXPECT_EQ(contents(file), precious) << command;
    }
    EXPECT_EQ(run_lungo(command + " --overwrite").status, 0) << command;
    EXPECT_EQ(run_lungo(command).status, 0) << command;
  }
}

TEST(Overwriting, AnInputIsKeptUnderAnyNameThoughItIsAnEarlierOutput) {
  const ScratchFolder scratch;
  put_small_job();
  train();
  json_of(std::string("export --out=x.prototxt") + kPair);
  const std::string weights = contents("x.caffemodel");
  std::filesystem::create_symlink("x.caffemodel", "link.caffemodel");
  EXPECT_TRUE(mentions(
      refusal_of("export --model=net.prototxt --weights=link.caffemodel --out=./x.prototxt"),
      {"would replace the input"}));
  EXPECT_EQ(contents("x.caffemodel"), weights);
}

TEST(Overwriting, ANetsOwnOutputsReplaceNoOtherFile) {
  const ScratchFolder scratch;
  put("notes.txt", "mine");
  put("net.prototxt", R"(
    layer { name: "d" type: "DummyData" top: "x" top: "y" dummy_data_param { shape { dim: 2 } } }
    layer { name: "o" type: "HDF5Output" bottom: "x" bottom: "y"
            hdf5_output_param { file_name: "notes.txt" } })");
  EXPECT_TRUE(mentions(refusal_of("time --model=net.prototxt --phase=TEST"), {"notes.txt"}));
  EXPECT_EQ(contents("notes.txt"), "mine");
  std::filesystem::remove("notes.txt");
  for (int again = 0; again < 2; ++again) json_of("time --model=net.prototxt --phase=TEST");
}

TEST(Overwriting, AnArrayOfNumpysIsNoEarlierOutput) {
  const ScratchFolder scratch;
  put("theirs.npy", std::string("\x93NUMPY\x01\x00v\x00", 10) +
                        "{'descr': '<f4', 'fortran_order': False, 'shape': (1,), }");
  EXPECT_TRUE(mentions(error_of([] { write_npy("theirs.npy", {1}, {0}); }), {"exists already"}));
  for (const Shape& shape : {Shape{}, Shape{1}, Shape{1, 1}, Shape{}}) {
    write_npy("ours.npy", shape, {3});
    EXPECT_EQ(read_npy("ours.npy").shape, shape);
  }
}

TEST(Overwriting, NotEvenTheFlagReplacesADevice) {
  const ScratchFolder scratch;
  put_small_job();
  ASSERT_EQ(run_shell("mkfifo pipe").status, 0);
  EXPECT_TRUE(mentions(refusal_of("mean db pipe --overwrite"), {"a device or a pipe"}));
}

}  // namespace
}  // namespace lungo::test
